#include "fanout/client/internal/wire/attempt_queue.h"

#include <utility>

#include "fanout/client/internal/http2/stream.h"

namespace fanout::internal {

void AttemptQueue::push(Http2Stream& stream) {
  stream.queue_entry().round = round_;
  waiting_.push_back(stream);
  ++size_;
  owner_.request_flush();
}

void AttemptQueue::remove(Http2Stream& stream) {
  resume(stream);
  stream.unlink();
  --size_;
}

Http2Stream* AttemptQueue::take(std::size_t room, TimePoint time) {
  while (refreshing_count_ < room || !refreshed_.empty()) {
    const bool is_refreshed = !refreshed_.empty();
    Http2Stream* stream = (is_refreshed ? refreshed_ : waiting_).pop_front();
    if (stream == nullptr) break;
    Attempt& attempt = *stream->attempt();
    if (attempt.head().deadline <= time) {
      expired_.push_back(*stream);
    } else if (!is_refreshed && stream->queue_entry().round != round_ &&
               attempt.refresh_credentials()) {
      stream->queue_entry().refreshing = true;
      refreshing_.push_back(*stream);
      ++refreshing_count_;
    } else {
      --size_;
      return stream;
    }
  }
  return nullptr;
}

Http2Stream* AttemptQueue::take_any() {
  for (const List<Http2Stream>* list : {&refreshed_, &refreshing_, &waiting_, &expired_}) {
    if (Http2Stream* stream = list->front()) {
      remove(*stream);
      return stream;
    }
  }
  return nullptr;
}

void AttemptQueue::resume(Http2Stream& stream) {
  if (!std::exchange(stream.queue_entry().refreshing, false)) return;
  --refreshing_count_;
  stream.unlink();
  refreshed_.push_back(stream);
  owner_.request_flush();
}

}  // namespace fanout::internal
