#include "fanout/web/internal/routing/failure.h"

#include <string>

#include "fanout/loop/error.h"
#include "fanout/web/internal/http_status.h"

namespace fanout::web::internal {

Failure describe_failure(const std::exception_ptr& exception) {
  Failure failure{.exception = exception};
  try {
    std::rethrow_exception(exception);
  } catch (const HttpError& error) {
    failure.status = error.status();
    failure.message = error.what();
    failure.cause = "HttpError " + std::to_string(error.status()) + ' ' + error.what();
    if (error.status() < 500) failure.code = absl::StatusCode::kOk;
  } catch (const Cancelled&) {
    failure.status = 503;
    failure.cause = "the handler was cancelled";
    failure.code = absl::StatusCode::kCancelled;
  } catch (const Error& error) {
    if (absl::IsUnavailable(error.status())) failure.status = 503;
    if (absl::IsDeadlineExceeded(error.status())) failure.status = 504;
    failure.cause = error.what();
    failure.code = error.status().code();
  } catch (...) {
    failure.cause = fanout::internal::current_error().what();
  }
  return failure;
}

std::string_view text_for_visitor(const Failure& failure) {
  if (failure.status < 500 && !failure.message.empty()) return failure.message;
  return status_text(failure.status);
}

}  // namespace fanout::web::internal
