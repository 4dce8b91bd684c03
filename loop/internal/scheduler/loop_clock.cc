#include "fanout/loop/internal/scheduler/loop_clock.h"

#include <algorithm>
#include <cstddef>

#include "fanout/loop/internal/scheduler/reactor.h"

namespace fanout::internal {
namespace {

class RealClock final : public LoopClock {
 public:
  RealClock(Owner& owner, Reactor& reactor) : owner_(owner), reactor_(reactor) {}

  TimePoint now() const override { return std::chrono::steady_clock::now(); }

  void turn_ended() override {
    // An alarm that is too early only costs an empty turn, which is cheaper than moving it each
    // time that a call ends before its deadline.
    const TimePoint next = owner_.next_timer();
    if (next >= alarm_) return;
    alarm_ = next;
    reactor_.wake_at(alarm_, Callback::to<&RealClock::ring>(this));
  }

  void rewind_horizon(TimePoint time) override { rang_at_ = horizon_ = time; }

 private:
  void ring() {
    if (rang_at_ > horizon_) return;  // The sockets are still being read for the last ring.
    rang_at_ = now();
    reactor_.post_after_sockets(Callback::to<&RealClock::sockets_were_read>(this));
  }

  void sockets_were_read() {
    horizon_ = rang_at_;
    alarm_ = kNever;
    owner_.turn();
  }

  Owner& owner_;
  Reactor& reactor_;
  TimePoint rang_at_;
};

// Stands still while anything can run, and then jumps to the next timer.
class VirtualClock final : public LoopClock {
 public:
  VirtualClock(Owner& owner, Reactor& reactor) : owner_(owner), reactor_(reactor) {}

  TimePoint now() const override { return horizon_; }

  void turn_ended() override {
    ++queued_checks_;
    reactor_.post_after_sockets(Callback::to<&VirtualClock::jump_if_blocked>(this));
  }

  void pause() override { ++pauses_; }
  void resume() override { --pauses_; }
  std::mt19937_64* repeatable_bits() override { return &bits_; }

 private:
  void jump_if_blocked() {
    // Only the check that follows the latest turn has seen all that the sockets had to give.
    if (--queued_checks_ > 0 || pauses_ > 0 || !owner_.is_blocked()) return;
    const TimePoint next = owner_.next_timer();
    if (next == kNever) return;
    horizon_ = std::max(horizon_, next);
    owner_.turn();
  }

  Owner& owner_;
  Reactor& reactor_;
  std::size_t queued_checks_ = 0;
  std::size_t pauses_ = 0;
  std::mt19937_64 bits_;  // NOLINT(cert-msc32-c,cert-msc51-cpp): the fixed seed is the point.
};

}  // namespace

std::unique_ptr<LoopClock> LoopClock::make(bool is_virtual, Owner& owner, Reactor& reactor) {
  if (is_virtual) return std::make_unique<VirtualClock>(owner, reactor);
  return std::make_unique<RealClock>(owner, reactor);
}

}  // namespace fanout::internal
