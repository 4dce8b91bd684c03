#include "fanout/loop/error.h"

#include <absl/strings/str_cat.h>

#include "fanout/loop/internal/text.h"

namespace fanout {
namespace {

absl::Status never_ok(const absl::Status& status) {
  return status.ok() ? absl::UnknownError("an OK status was given as a failure") : status;
}

std::string describe(const absl::Status& status, std::string_view where) {
  return internal::printable(absl::StrCat(internal::to_absl(where), where.empty() ? "" : ": ",
                                          status.message(), status.message().empty() ? "[" : " [",
                                          absl::StatusCodeToString(status.code()), "]"));
}

}  // namespace

Error::Error(const absl::Status& status, std::string_view where, bool maybe_executed)
    : std::runtime_error(describe(never_ok(status), where)),
      status_(never_ok(status)),
      maybe_executed_(maybe_executed) {}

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
