#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "fanout/base/list.h"
#include "fanout/loop/clock.h"

namespace fanout::internal {

class Http2Stream;

// The streams of one transport that no connection has opened yet, in the order of their arrival.
class AttemptQueue {
 public:
  class Owner {
   public:
    virtual void request_flush() = 0;  // take() may now have something to give.

    // As for an Exchange.
    virtual std::string queue_waits_for() const = 0;

   protected:
    ~Owner() = default;
  };

  // What the queue notes in each of its streams.
  struct Entry {
    std::uint32_t round = 0;  // In which it arrived.
    bool refreshing = false;  // Its turn has come, and it fetches its credentials anew.
  };

  explicit AttemptQueue(Owner& owner) : owner_(owner) {}

  bool empty() const { return size_ == 0; }
  std::size_t size() const { return size_; }
  std::string waits_for() const { return owner_.queue_waits_for(); }

  void push(Http2Stream& stream);
  void remove(Http2Stream& stream);

  // Removes the next stream that may be sent at `time`, if any. `room` is how many more streams the
  // connections could open. One that is refreshing its credentials keeps its share of that.
  Http2Stream* take(std::size_t room, TimePoint time);

  // Removes any one stream, if there is one.
  Http2Stream* take_any();

  // What is left could not be sent at once.
  void end_round() { ++round_; }

  // Ends the refreshing of `stream`, if that is what it does.
  void resume(Http2Stream& stream);

 private:
  Owner& owner_;
  List<Http2Stream> waiting_;
  List<Http2Stream> refreshing_;
  List<Http2Stream> refreshed_;
  List<Http2Stream> expired_;  // Not worth sending. Their calls are about to cancel them.
  std::size_t size_ = 0;
  std::size_t refreshing_count_ = 0;
  std::uint32_t round_ = 0;
};

}  // namespace fanout::internal
