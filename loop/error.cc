#include "fanout/loop/error.h"

#include <absl/strings/str_cat.h>

#include <exception>
#include <utility>

#include "fanout/base/text.h"
#include "fanout/loop/internal/coroutine.h"
#include "fanout/loop/scope.h"

namespace fanout {
namespace {

absl::Status own_failure(const absl::Status& status) {
  if (status.ok()) return absl::UnknownError("an OK status was given as a failure");
  absl::Status copy(status.code(), status.message());
  status.ForEachPayload(
      [&](absl::string_view type, const absl::Cord& payload) { copy.SetPayload(type, payload); });
  return copy;
}

std::string describe(const absl::Status& status, std::string_view where) {
  return internal::printable(absl::StrCat(internal::to_absl(where), where.empty() ? "" : ": ",
                                          status.message(), status.message().empty() ? "[" : " [",
                                          absl::StatusCodeToString(status.code()), "]"));
}

// Each coroutine has its own, since it may wait while its stack unwinds.
std::weak_ptr<const absl::StatusCode>& last_raised() {
  if (internal::Coroutine* coroutine = internal::this_thread().coroutine) return coroutine->raised;
  // Emptied but never destroyed, since destructors of statics may wait after it has gone.
  thread_local union Own {
    std::weak_ptr<const absl::StatusCode> raised{};
    Own() {}  // NOLINT(modernize-use-equals-default): a union's default would be deleted.
    ~Own() { raised.reset(); }
  } own;
  return own.raised;
}

}  // namespace

Error::Error(const absl::Status& status, std::string_view where, bool maybe_executed)
    : std::runtime_error(describe(status.ok() ? own_failure(status) : status, where)),
      status_(own_failure(status)),
      maybe_executed_(maybe_executed) {}

// NOLINTNEXTLINE(bugprone-copy-constructor-init): the base's own would share the text.
Error::Error(const Error& other)
    : std::runtime_error(other.what()),
      status_(own_failure(other.status_)),
      maybe_executed_(other.maybe_executed_) {}

void internal::throw_from_wait(Error error) {
  if (std::uncaught_exceptions() == 0) {
    error.in_flight_ = std::make_shared<const absl::StatusCode>(error.status().code());
    last_raised() = error.in_flight_;
  }
  throw std::move(error);
}

absl::StatusCode internal::code_in_flight() {
  if (const auto code = last_raised().lock()) return *code;
  return cancelled() ? absl::StatusCode::kCancelled : absl::StatusCode::kUnknown;
}

Error internal::current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const Cancelled&) {
    return Error(absl::CancelledError("the coroutine was cancelled"));
  } catch (const std::exception& exception) {
    return Error(absl::UnknownError(exception.what()));
  } catch (...) {
    return Error(absl::UnknownError("an exception that is no std::exception"));
  }
}

}  // namespace fanout
