#pragma once

#include <absl/status/status.h>

#include <exception>
#include <stdexcept>
#include <string>

namespace fanout::web {

// Ends a handler with the error page for a status from 400 to 599. A status below 500 is the
// visitor's doing: it is not logged or counted as a failure, and the default page shows `message`.
class HttpError : public std::runtime_error {
 public:
  explicit HttpError(int status, const std::string& message = "")
      : std::runtime_error(message), status_(status >= 400 && status <= 599 ? status : 500) {}

  [[nodiscard]] int status() const { return status_; }

 private:
  int status_;
};

// Why a request gets an error page.
struct Failure {
  int status = 500;

  // The message of an HttpError. Empty for any other exception, so it never holds a backend's text.
  std::string message{};

  // What the log says. It may name backends and quote them, so it is not for visitors.
  std::string cause{};

  // The code of a failed call or wait. OK for an HttpError below 500, and otherwise UNKNOWN.
  absl::StatusCode code = absl::StatusCode::kUnknown;

  // What was thrown, to rethrow and catch by type.
  std::exception_ptr exception{};
};

}  // namespace fanout::web
