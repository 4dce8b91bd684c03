#include "fanout/loop/internal/stack/overflow_report.h"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "fanout/loop/internal/coroutine.h"
#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/internal/stack/stack_pool.h"

namespace fanout::internal {
namespace {

// A line that is put together with no allocation, as it must be in a signal handler.
class Line {
 public:
  Line& operator<<(std::string_view text) {
    size_ += text.copy(bytes_.data() + size_, bytes_.size() - size_);
    return *this;
  }

  Line& operator<<(std::size_t number) {
    std::array<char, 20> digits{};
    const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr;
    return *this << std::string_view(digits.data(), static_cast<std::size_t>(end - digits.data()));
  }

  // A full pipe must not keep the process from ending.
  void print() const {
    pollfd writable{STDERR_FILENO, POLLOUT, 0};
    if (poll(&writable, 1, /*timeout=*/1000) != 1 || writable.revents != POLLOUT) return;
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, bytes_.data(), size_);
  }

 private:
  std::array<char, 1024> bytes_{};
  std::size_t size_ = 0;
};

bool is_in_guard(const Coroutine& coroutine, const void* address) {
  const auto bottom = reinterpret_cast<std::uintptr_t>(coroutine.stack().data());
  const auto fault = reinterpret_cast<std::uintptr_t>(address);
  return fault < bottom && bottom - fault <= StackPool::kGuardBytes;
}

void print_overflow(const Coroutine& coroutine) {
  Line line;
  line << "fanout: stack overflow in the coroutine";
  if (coroutine.place.line() != 0) {
    line << " started at " << coroutine.place.file_name() << ":" << coroutine.place.line();
  }
  if (coroutine.has_route()) line << " for " << coroutine.route.data();
  line << ": LoopOptions::stack_bytes is " << coroutine.scheduler().options().stack_bytes
       << "; raise it, or move deep recursion and large arrays to fanout::offload\n";
  line.print();
}

struct sigaction previous_action{};

void on_fault(int signal, siginfo_t* info, void* registers) {
  const Coroutine* coroutine = this_thread().coroutine;
  if (coroutine != nullptr && is_in_guard(*coroutine, info->si_addr)) print_overflow(*coroutine);

  const bool had_handler =
      previous_action.sa_handler != SIG_DFL && previous_action.sa_handler != SIG_IGN;
  // A handler that is meant to run only once counts on being uninstalled by then.
  const bool runs_once = (static_cast<unsigned>(previous_action.sa_flags) & SA_RESETHAND) != 0;
  if (!had_handler || runs_once) {
    // On return the instruction faults again, and so a core file shows the right place. A signal
    // that somebody sent must be sent again.
    sigaction(signal, &previous_action, nullptr);
    if (info->si_code <= 0) (void)raise(signal);
  } else if ((previous_action.sa_flags & SA_SIGINFO) != 0) {
    previous_action.sa_sigaction(signal, info, registers);
  } else {
    previous_action.sa_handler(signal);
  }
}

int install_handler() {
  struct sigaction action{};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  return sigaction(SIGSEGV, &action, &previous_action);
}

// The handler cannot run on the stack that has overflowed. A thread that has a signal stack already
// keeps it.
class SignalStack {
 public:
  SignalStack() {
    stack_t present{};
    if (sigaltstack(nullptr, &present) != 0 || (present.ss_flags & SS_DISABLE) == 0) return;
    memory_ = std::make_unique_for_overwrite<Memory>();
    const stack_t ours{.ss_sp = memory_->data(), .ss_flags = 0, .ss_size = memory_->size()};
    sigaltstack(&ours, nullptr);
  }
  SignalStack(const SignalStack&) = delete;
  SignalStack& operator=(const SignalStack&) = delete;

  ~SignalStack() {
    stack_t present{};
    if (!memory_ || sigaltstack(nullptr, &present) != 0 || present.ss_sp != memory_->data()) return;
    const stack_t none{.ss_sp = nullptr, .ss_flags = SS_DISABLE, .ss_size = 0};
    sigaltstack(&none, nullptr);
  }

 private:
  // The program's own crash handler may run on it too.
  using Memory = std::array<std::byte, std::size_t{96} * 1024>;

  std::unique_ptr<Memory> memory_;
};

}  // namespace

void report_overflows_on_this_thread() {
  [[maybe_unused]] static const int installed = install_handler();
  thread_local const SignalStack stack;
}

}  // namespace fanout::internal
