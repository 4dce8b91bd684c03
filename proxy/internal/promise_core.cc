#include "fanout/proxy/internal/promise_core.h"

#include <absl/strings/str_cat.h>

#include <stdexcept>

#include "fanout/base/text.h"
#include "fanout/proxy/internal/failure.h"
#include "fanout/proxy/internal/tracing/traced_wait.h"

namespace fanout::internal {

void PromiseCore::publish_current_exception() {
  publish_failure(SharedFailure::of_current_exception(origin()));
}

bool PromiseCore::claim() {
  if (claimed_.exchange(true, std::memory_order_relaxed)) return false;
  if (span()) record_settled_by_caller(span());
  return true;
}

bool PromiseCore::fail(const Error& error, bool expected) {
  if (!claim()) return false;
  const Reference keep(*this);
  publish_failure(expected ? SharedFailure::expected(error) : SharedFailure::of(error, origin()));
  return true;
}

bool PromiseCore::set_error(const Error& error) { return fail(error, /*expected=*/false); }

bool PromiseCore::set_exception(const std::exception_ptr& exception) {
  if (!exception) throw std::invalid_argument("fanout: Promise::set_exception was given null");
  return settle([&]() -> void* { std::rethrow_exception(exception); });
}

// Giving up on a promise is no fault unless somebody then reads it.
void PromiseCore::break_promise() {
  if (claimed_.load(std::memory_order_relaxed)) return;
  fail(Error(absl::AbortedError(absl::StrCat("the Promise made at ", to_string(origin()),
                                             " was destroyed without a result")),
             "Promise"),
       /*expected=*/true);
}

void PromiseCore::cancel() { fail(Error(absl::CancelledError("cancelled")), /*expected=*/true); }

}  // namespace fanout::internal
