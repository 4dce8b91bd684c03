#pragma once

#include <exception>
#include <string_view>

#include "fanout/web/http_error.h"

namespace fanout::web::internal {

// What an exception means for the visitor and for the log.
Failure describe_failure(const std::exception_ptr& exception);

// The message of an HttpError below 500, or else the name of the status. Never a backend's text.
std::string_view text_for_visitor(const Failure& failure);

}  // namespace fanout::web::internal
