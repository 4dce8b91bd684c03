#pragma once

// For the constructor of what calls require_on_stack(). clang may inline a plain function into one
// that uses co_await, and then move its variables off the stack, into that one's frame. It never
// inlines the caller of a function with this attribute.
#ifdef __clang__
#define FANOUT_ON_STACK [[gnu::returns_twice]]
#else
#define FANOUT_ON_STACK
#endif

// Only fanout's own coroutines take their Context along when they suspend. A coroutine that uses
// co_await, or a chain of callbacks, would leave its changes on the thread for the next request to
// find. These checks refuse such a change before it is made.
namespace fanout::internal {

// For an object that changes the caller's Context until it is destroyed. Throws std::logic_error
// unless it lies on the running stack, where it must end before the thread can go on to other work.
// `type` names it in the message.
void require_on_stack(const void* object, const char* type);

// Throws std::logic_error on the stack of another library's coroutine, such as asio::spawn's, which
// can suspend inside any function.
void require_known_stack();

// For a change that nothing undoes. Throws std::logic_error in an Asio handler, which shares its
// Context with all the others of its thread.
void require_own_context();

}  // namespace fanout::internal
