#pragma once

#include <absl/status/status.h>

#include <exception>

// Between exceptions, HTTP's statuses and those of RPCs.
namespace fanout::web::internal {

// What the caller is told of an exception. It never holds a backend's text.
absl::Status status_for_caller(const std::exception_ptr& exception);

// What an HttpError or a refusal of the server's means.
absl::StatusCode code_for_http_status(int status);

// What Connect sends for a code, and what logs and metrics record in any protocol.
int http_status_for_code(absl::StatusCode code);

}  // namespace fanout::web::internal
