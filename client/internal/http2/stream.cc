#include "fanout/client/internal/http2/stream.h"

#include <algorithm>
#include <utility>

#include "fanout/client/internal/http2/connection.h"

namespace fanout::internal {

void Http2Stream::opened(Connection& connection, std::int32_t id) {
  connection_ = &connection;
  id_ = id;
}

std::optional<std::size_t> Http2Stream::fill(std::span<std::uint8_t> frame, bool& last) {
  if (attempt_ == nullptr) return std::nullopt;
  std::size_t size = 0;
  const auto drained = [&] { return prefix_left_ == 0 && message_left_.empty(); };
  while (size < frame.size() && (!drained() || take_next_message())) {
    const std::size_t of_prefix = std::min<std::size_t>(prefix_left_, frame.size() - size);
    std::copy_n(prefix_.end() - prefix_left_, of_prefix, frame.data() + size);
    prefix_left_ -= of_prefix;
    size += of_prefix;
    const std::size_t of_message =
        message_left_.copy(reinterpret_cast<char*>(frame.data()) + size, frame.size() - size);
    message_left_.remove_prefix(of_message);
    size += of_message;
  }
  last = sending_ != Sending::kOpen && drained();
  if (last) sending_ = Sending::kDone;
  if (size == 0 && !last) return std::nullopt;
  return size;
}

bool Http2Stream::can_lend(std::size_t size) const {
  constexpr std::size_t kWorthLending = 16'000;
  return size < message_left_.size() && size >= kWorthLending && prefix_left_ == 0 &&
         sending_ == Sending::kLastMessage && attempt_ != nullptr;
}

std::string_view Http2Stream::lend(std::size_t size) {
  const std::string_view bytes = message_left_.substr(0, size);
  message_left_.remove_prefix(size);
  return bytes;
}

bool Http2Stream::take_next_message() {
  if (sending_ != Sending::kOpen) return false;
  const Outgoing outgoing = attempt_->next_outgoing();
  if (outgoing.last) sending_ = Sending::kLastMessage;
  if (!outgoing.message) return false;
  message_left_ = *outgoing.message;
  const Compression compression =
      outgoing.compress ? attempt_->head().compression : Compression::kNone;
  if (compression != Compression::kNone) {
    message_left_ = compressed_ = compress(message_left_, compression);
  }
  prefix_ = make_prefix(compression != Compression::kNone, message_left_.size());
  prefix_left_ = kPrefixBytes;
  return true;
}

void Http2Stream::header_received(std::string_view name, std::string_view value) {
  if (attempt_ != nullptr) reader_.header(*attempt_, name, value);
}

void Http2Stream::headers_ended(bool end_of_stream) {
  if (attempt_ == nullptr) return;
  if (auto outcome = reader_.headers_ended(*attempt_, end_of_stream)) {
    conclude(*std::move(outcome), end_of_stream);
  }
}

void Http2Stream::data_received(std::string_view bytes) {
  if (attempt_ == nullptr) return;
  if (auto outcome = reader_.data(*attempt_, bytes)) return conclude(*std::move(outcome), false);
  unacknowledged_ += bytes.size();
  pause_receiving(paused_);
}

void Http2Stream::data_ended() {
  if (attempt_ != nullptr) conclude(reader_.data_ended(), true);
}

void Http2Stream::conclude(Outcome outcome, bool end_of_stream) {
  if (!end_of_stream || sending_ != Sending::kDone) connection_->reset(id_);
  end(std::move(outcome));
}

void Http2Stream::end(Outcome outcome) {
  if (attempt_ != nullptr) std::exchange(attempt_, nullptr)->ended(std::move(outcome));
}

void Http2Stream::resume_sending() {
  if (connection_ == nullptr) return queue_.resume(*this);
  if (sending_ != Sending::kDone) connection_->resume(id_);
}

void Http2Stream::pause_receiving(bool paused) {
  paused_ = paused;
  if (!paused && unacknowledged_ >= Connection::kStreamWindow / 2) {
    connection_->acknowledge(id_, std::exchange(unacknowledged_, 0));
  }
}

std::string Http2Stream::waiting_for() const {
  return connection_ == nullptr ? queue_.waits_for() : std::string();
}

bool Http2Stream::cancel() {
  attempt_ = nullptr;
  if (connection_ == nullptr) {
    queue_.remove(*this);
    delete this;
    return false;
  }
  connection_->give_up(id_);
  return true;
}

}  // namespace fanout::internal
