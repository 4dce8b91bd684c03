#include "fanout/loop/internal/context_guards.h"

#include <absl/strings/str_cat.h>
#include <pthread.h>

#include <boost/asio/io_context.hpp>
#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>

#include "fanout/loop/internal/context.h"
#include "fanout/loop/internal/coroutine.h"
#include "fanout/loop/internal/scheduler.h"

// Weak, since a program may use AddressSanitizer with a library that was built without it.
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
extern "C" {
[[gnu::weak]] void* __asan_get_current_fake_stack();
[[gnu::weak]] void* __asan_addr_is_in_fake_stack(void* stack, void* address, void** begin,
                                                 void** end);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)

namespace fanout::internal {
namespace {

// Empty if the system does not tell, as for the main thread without /proc.
std::span<std::byte> find_stack_of_this_thread() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* bottom = nullptr;
  std::size_t bytes = 0;
  pthread_attr_getstack(&attributes, &bottom, &bytes);
  pthread_attr_destroy(&attributes);
  return {static_cast<std::byte*>(bottom), bytes};
}

std::span<std::byte> running_stack() {
  if (const Coroutine* owner = this_thread().stack_owner) return owner->stack();
  thread_local const std::span<std::byte> of_thread = find_stack_of_this_thread();
  return of_thread;
}

// AddressSanitizer keeps local variables apart from the stack, to catch their use after a return.
bool is_sanitized_local(const void* object) {
  return __asan_get_current_fake_stack != nullptr &&
         __asan_addr_is_in_fake_stack(__asan_get_current_fake_stack(), const_cast<void*>(object),
                                      nullptr, nullptr) != nullptr;
}

bool is_on_stack(const void* object) {
  const std::span<std::byte> stack = running_stack();
  const std::uintptr_t offset =
      reinterpret_cast<std::uintptr_t>(object) - reinterpret_cast<std::uintptr_t>(stack.data());
  return offset < stack.size() || stack.empty();
}

}  // namespace

void require_known_stack() {
  if (is_on_stack(__builtin_frame_address(0))) return;
  throw std::logic_error(
      "fanout: a scope cannot be made in a stackful coroutine of another library, such as that of "
      "asio::spawn, where it would apply to other requests. Give the calls their timeout and "
      "metadata by Service::with(options), or move the work to fanout::spawn");
}

void require_on_stack(const void* object, const char* type) {
  if (is_on_stack(object) || is_sanitized_local(object)) return;
  require_known_stack();  // There with_scope would be no help.
  throw std::logic_error(absl::StrCat(
      "fanout: a ", type,
      " must be on the stack of a thread or of a fanout coroutine. In a function that uses "
      "co_await, or on the heap, it would apply to other requests. Start the calls inside "
      "fanout::with_scope(options, function), or move the work to fanout::spawn"));
}

void require_own_context() {
  const ThreadState& thread = this_thread();
  // Asio has no public way to ask whether the caller is a handler of any io_context at all.
  const bool is_shared =
      thread.context == nullptr
          ? boost::asio::detail::thread_context::top_of_thread_call_stack() != nullptr
          : thread.scheduler != nullptr && thread.context == &thread.scheduler->handler_context();
  if (!is_shared) return;
  throw std::logic_error(
      "fanout: a Local or a Deduplicate cannot be set in an Asio handler or an asio::awaitable, "
      "where other requests would see it. Set it inside fanout::with_scope(options, function), or "
      "move the work to fanout::spawn");
}

}  // namespace fanout::internal
