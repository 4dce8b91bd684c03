#include "fanout/web/internal/rpc/status_mapping.h"

#include <string_view>

#include "fanout/base/text.h"
#include "fanout/loop/error.h"
#include "fanout/web/internal/routing/failure.h"

namespace fanout::web::internal {
namespace {

using enum absl::StatusCode;

// The failure of a call names its method and peer, as `where`. One that a handler makes has a
// status and no more.
bool names_what_failed(const Error& error) {
  return std::string_view(error.what()) != Error(error.status()).what();
}

absl::Status status_of_error(const Error& error) {
  const absl::Status& status = error.status();
  if (!names_what_failed(error)) return status;
  // A backend's NOT_FOUND or UNAUTHENTICATED is about our request to it, not the caller's to us.
  if (absl::IsUnavailable(status)) return {kUnavailable, "a backend is unavailable"};
  if (absl::IsDeadlineExceeded(status)) return {kDeadlineExceeded, "a backend was too slow"};
  return {kInternal, "a backend failed"};
}

}  // namespace

absl::Status status_for_caller(const std::exception_ptr& exception) {
  try {
    std::rethrow_exception(exception);
  } catch (const HttpError& error) {
    return {code_for_http_status(error.status()),
            fanout::internal::to_absl(text_for_visitor(describe_failure(exception)))};
  } catch (const Cancelled&) {
    return {kUnavailable, "the handler was cancelled"};
  } catch (const Error& error) {
    return status_of_error(error);
  } catch (...) {
    return {kUnknown, "the handler failed"};
  }
}

absl::StatusCode code_for_http_status(int status) {
  switch (status) {
    case 400:
    case 422:
      return kInvalidArgument;
    case 401:
      return kUnauthenticated;
    case 403:
      return kPermissionDenied;
    case 404:
    case 410:
      return kNotFound;
    case 405:
    case 415:
    case 501:
      return kUnimplemented;
    case 408:
    case 504:
      return kDeadlineExceeded;
    case 409:
      return kAborted;
    case 413:
    case 429:
    case 431:
      return kResourceExhausted;
    case 416:
      return kOutOfRange;
    case 499:
      return kCancelled;
    case 502:
    case 503:
      return kUnavailable;
    default:
      return status < 500 ? kFailedPrecondition : kInternal;
  }
}

int http_status_for_code(absl::StatusCode code) {
  switch (code) {
    case kOk:
      return 200;
    case kInvalidArgument:
    case kFailedPrecondition:
    case kOutOfRange:
      return 400;
    case kUnauthenticated:
      return 401;
    case kPermissionDenied:
      return 403;
    case kNotFound:
      return 404;
    case kAlreadyExists:
    case kAborted:
      return 409;
    case kResourceExhausted:
      return 429;
    case kCancelled:
      return 499;
    case kUnimplemented:
      return 501;
    case kUnavailable:
      return 503;
    case kDeadlineExceeded:
      return 504;
    default:
      return 500;
  }
}

}  // namespace fanout::web::internal
