#pragma once

#include <memory>

#include "fanout/base/hook.h"
#include "fanout/loop/clock.h"

namespace boost::asio {
class io_context;
}

namespace fanout::internal {

// The little that a Scheduler needs of Asio. Callbacks that are due when it is destroyed never run.
class Reactor {
 public:
  // Makes an io_context of its own if `borrowed` is null.
  explicit Reactor(boost::asio::io_context* borrowed);
  Reactor(const Reactor&) = delete;
  Reactor& operator=(const Reactor&) = delete;
  ~Reactor();

  boost::asio::io_context& io_context() const { return io_; }

  // These two are thread-safe.
  bool running_in_this_thread() const;
  void post(Callback callback);

  // Runs `callback` after the handlers of all sockets that are ready now.
  void post_after_sockets(Callback callback);

  // Runs `callback` at `when`, in place of any earlier request.
  void wake_at(TimePoint when, Callback callback);

  // Whether the io_context's run() is kept from returning for want of work.
  void set_busy(bool busy);

  // Waits for one handler and runs it. Only while busy.
  void run_one();

 private:
  struct Parts;

  std::unique_ptr<Parts> parts_;
  boost::asio::io_context& io_;
};

}  // namespace fanout::internal
