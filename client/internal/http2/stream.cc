#include "fanout/client/internal/http2/stream.h"

#include <algorithm>
#include <utility>

#include "fanout/client/internal/http/request_fields.h"
#include "fanout/client/internal/http2/connection.h"

namespace fanout::internal {

std::size_t Http2Stream::begin_http_call() {
  http_reader_ = std::make_unique<HttpResponseReader>(head());
  message_left_ = request_body(*attempt(), compressed_);
  sending_ = message_left_.empty() ? Sending::kDone : Sending::kLastMessage;
  return message_left_.size();
}

void Http2Stream::opened(Connection& connection, std::int32_t id) {
  connection_ = &connection;
  id_ = id;
}

std::optional<std::size_t> Http2Stream::fill(std::span<std::uint8_t> frame, bool& last) {
  if (attempt() == nullptr) return std::nullopt;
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
         sending_ == Sending::kLastMessage && attempt() != nullptr;
}

std::string_view Http2Stream::lend(std::size_t size) {
  const std::string_view bytes = message_left_.substr(0, size);
  message_left_.remove_prefix(size);
  return bytes;
}

bool Http2Stream::take_next_message() {
  if (sending_ != Sending::kOpen) return false;
  const Outgoing outgoing = attempt()->next_outgoing();
  if (outgoing.last) sending_ = Sending::kLastMessage;
  if (!outgoing.message) return false;
  message_left_ = *outgoing.message;
  const Compression compression = outgoing.compress ? head().compression : Compression::kNone;
  if (compression != Compression::kNone) {
    message_left_ = compressed_ = compress(message_left_, compression);
  }
  prefix_ = make_prefix(compression != Compression::kNone, message_left_.size());
  prefix_left_ = kPrefixBytes;
  return true;
}

void Http2Stream::header_received(std::string_view name, std::string_view value) {
  if (attempt() == nullptr) return;
  http_reader_ ? http_reader_->header(name, value) : reader_.header(*attempt(), name, value);
}

void Http2Stream::headers_ended(bool end_of_stream) {
  if (attempt() == nullptr) return;
  std::optional<Outcome> outcome = http_reader_
                                       ? http_reader_->headers_ended(*attempt(), end_of_stream)
                                       : reader_.headers_ended(*attempt(), end_of_stream);
  if (outcome) conclude(*std::move(outcome), end_of_stream);
}

void Http2Stream::data_received(std::string_view bytes) {
  if (attempt() == nullptr) return;
  std::optional<Outcome> outcome =
      http_reader_ ? http_reader_->data(bytes) : reader_.data(*attempt(), bytes);
  if (outcome) return conclude(*std::move(outcome), false);
  unacknowledged_ += bytes.size();
  pause_receiving(paused_);
}

void Http2Stream::data_ended() {
  if (attempt() == nullptr) return;
  conclude(http_reader_ ? http_reader_->data_ended(*attempt()) : reader_.data_ended(), true);
}

void Http2Stream::conclude(Outcome outcome, bool end_of_stream) {
  if (!end_of_stream || sending_ != Sending::kDone) connection_->reset(id_);
  end(std::move(outcome));
}

void Http2Stream::resume_sending() {
  if (connection_ == nullptr) return queue().resume(*this);
  if (sending_ != Sending::kDone) connection_->resume(id_);
}

void Http2Stream::pause_receiving(bool paused) {
  paused_ = paused;
  if (!paused && unacknowledged_ >= Connection::kStreamWindow / 2) {
    connection_->acknowledge(id_, std::exchange(unacknowledged_, 0));
  }
}

std::string Http2Stream::waiting_for() const {
  return connection_ == nullptr ? queue().waits_for() : std::string();
}

bool Http2Stream::cancel() {
  forget_attempt();
  if (connection_ == nullptr) {
    queue().remove(*this);
    delete this;
    return false;
  }
  connection_->give_up(id_);
  return true;
}

}  // namespace fanout::internal
