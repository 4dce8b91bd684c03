#include "fanout/loop/internal/scheduler/reactor.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <optional>

#include "fanout/loop/internal/asio.h"

namespace fanout::internal {

namespace asio = boost::asio;

struct Reactor::Parts {
  explicit Parts(asio::io_context* borrowed)
      : own(borrowed != nullptr ? nullptr : std::make_unique<asio::io_context>(1)),
        io(own ? *own : *borrowed),
        timer(io) {}

  // A borrowed io_context may run a handler after the reactor has gone.
  auto while_alive(Callback callback) const {
    return [token = std::weak_ptr(alive), callback] {
      if (!token.expired()) callback();
    };
  }

  std::unique_ptr<asio::io_context> own;
  asio::io_context& io;
  asio::steady_timer timer;
  std::optional<asio::executor_work_guard<asio::io_context::executor_type>> work;
  std::shared_ptr<int> alive = std::make_shared<int>();
};

Reactor::Reactor(asio::io_context* borrowed)
    : parts_(std::make_unique<Parts>(borrowed)), io_(parts_->io) {}

Reactor::~Reactor() = default;

bool Reactor::running_in_this_thread() const { return io_.get_executor().running_in_this_thread(); }

void Reactor::post(Callback callback) { asio::post(io_, parts_->while_alive(callback)); }

// Asio polls sockets before the first handler runs, but queues their handlers behind it.
void Reactor::post_after_sockets(Callback callback) {
  asio::post(io_, [&io = io_, second = parts_->while_alive(callback)] { asio::post(io, second); });
}

void Reactor::wake_at(TimePoint when, Callback callback) {
  parts_->timer.expires_at(when);
  start_untracked(
      io_, [&](auto handler) { parts_->timer.async_wait(std::move(handler)); },
      [due = parts_->while_alive(callback)](boost::system::error_code error) {
        if (!error) due();
      });
}

void Reactor::set_busy(bool busy) {
  if (busy == parts_->work.has_value()) return;
  if (busy) {
    parts_->work.emplace(io_.get_executor());
    return;
  }
  // Outside a handler, losing its last work stops an io_context, and its owner's run() with it.
  const bool was_stopped = io_.stopped();
  parts_->work.reset();
  if (!was_stopped && !running_in_this_thread()) io_.restart();
}

void Reactor::run_one() {
  if (io_.run_one() == 0) io_.restart();
}

}  // namespace fanout::internal
