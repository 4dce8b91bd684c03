#include "fanout/loop/internal/stack/fiber.h"

#include <absl/base/attributes.h>
#include <absl/base/config.h>
#include <cxxabi.h>
#include <unwind.h>

// The layer below boost::context::fiber, which has no sanitizer hooks, and which from Boost 1.88
// on would swap exception state a second time.
#include <boost/context/detail/fcontext.hpp>
#include <cstdint>
#include <utility>

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif
#ifdef ABSL_HAVE_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>
#endif

namespace fanout::internal {

namespace context = boost::context::detail;

struct Fiber::Switch {
  // Goes to the side `to`. When control comes back, it comes from `to`, whose stack may differ.
  ABSL_ATTRIBUTE_ALWAYS_INLINE static void jump(Fiber& fiber, [[maybe_unused]] Side& to) {
    void* const target = fiber.other_side_;
    void* fake_stack = nullptr;
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
    __sanitizer_start_switch_fiber(fiber.returned_ ? nullptr : &fake_stack, to.stack_bottom,
                                   to.stack_bytes);
#endif
#ifdef ABSL_HAVE_THREAD_SANITIZER
    __tsan_switch_to_fiber(to.thread_sanitizer_fiber, 0);
#endif
    arrive(fiber, context::jump_fcontext(target, &fiber), to, fake_stack);
  }

  static void arrive(Fiber& fiber, context::transfer_t transfer, [[maybe_unused]] Side& from,
                     [[maybe_unused]] void* fake_stack) {
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
    __sanitizer_finish_switch_fiber(fake_stack, &from.stack_bottom, &from.stack_bytes);
#endif
    fiber.other_side_ = transfer.fctx;
  }

  static void start(context::transfer_t transfer) {
    Fiber& fiber = *static_cast<Fiber*>(transfer.data);
    arrive(fiber, transfer, fiber.outside_, nullptr);
    fiber.body_();
    fiber.returned_ = true;
    jump(fiber, fiber.outside_);
  }
};

Fiber::Fiber(std::span<std::byte> stack, Callback body)
    : body_(body),
      other_side_(context::make_fcontext(stack.data() + stack.size(), stack.size(), Switch::start)),
      inside_{stack.data(), stack.size(), nullptr} {
#ifdef ABSL_HAVE_THREAD_SANITIZER
  inside_.thread_sanitizer_fiber = __tsan_create_fiber(0);
#endif
}

Fiber::~Fiber() {  // NOLINT(modernize-use-equals-default): not empty under a sanitizer.
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
  // The outermost frame never returns, so its red zones would stay.
  __asan_unpoison_memory_region(inside_.stack_bottom, inside_.stack_bytes);
#endif
#ifdef ABSL_HAVE_THREAD_SANITIZER
  __tsan_destroy_fiber(inside_.thread_sanitizer_fiber);
#endif
}

bool Fiber::enter() {
#ifdef ABSL_HAVE_THREAD_SANITIZER
  outside_.thread_sanitizer_fiber = __tsan_get_current_fiber();
#endif
  auto& of_thread = *reinterpret_cast<Exceptions*>(abi::__cxa_get_globals());
  std::swap(of_thread, exceptions_);
  Switch::jump(*this, inside_);
  std::swap(of_thread, exceptions_);
  return returned_;
}

struct Fiber::Backtrace {
  static _Unwind_Reason_Code add_frame(_Unwind_Context* frame, void* self) {
    Backtrace& trace = *static_cast<Backtrace*>(self);
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    void* const address = reinterpret_cast<void*>(_Unwind_GetIP(frame));
    if (address == nullptr || trace.size == trace.buffer.size()) return _URC_END_OF_STACK;
    trace.buffer[trace.size++] = address;
    return _URC_NO_REASON;
  }

  std::span<void*> buffer;
  std::size_t size = 0;
};

void Fiber::leave() {
  // Asking for the frame's address gives this function a frame record, whose first word is the
  // caller's frame pointer.
  suspended_at_ = {__builtin_return_address(0), __builtin_dwarf_cfa(),
                   *static_cast<void**>(__builtin_frame_address(0))};
  Switch::jump(*this, outside_);
  while (backtrace_ != nullptr) [[unlikely]] {
    _Unwind_Backtrace(Backtrace::add_frame, backtrace_);
    Switch::jump(*this, outside_);
  }
  suspended_at_.pc = nullptr;
}

// The unwinder can walk only the stack that it runs on, and so the fiber is entered to run it.
std::span<void*> Fiber::backtrace(std::span<void*> buffer) {
  constexpr std::uintptr_t kRoomForUnwinder = std::uintptr_t{20} * 1024;
  const std::uintptr_t room = reinterpret_cast<std::uintptr_t>(suspended_at_.stack_pointer) -
                              reinterpret_cast<std::uintptr_t>(inside_.stack_bottom);
  if (suspended_at_.pc == nullptr || room < kRoomForUnwinder) return {};
  Backtrace trace{buffer};
  backtrace_ = &trace;
  enter();
  backtrace_ = nullptr;
  return buffer.first(trace.size);
}

}  // namespace fanout::internal
