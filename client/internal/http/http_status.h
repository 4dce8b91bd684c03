#pragma once

#include <absl/status/status.h>

#include <optional>
#include <string_view>

#include "fanout/client/http_message.h"
#include "fanout/loop/clock.h"

namespace fanout::internal {

// The error that a reply outside 2xx stands for. http_reply() gets the reply back from it. Its
// message quotes nothing of the reply, which may echo the request.
absl::Status failure_of(const HttpReply& reply);

bool is_html(const HttpReply& reply);

// How long a 429 or a 503 asks to be left alone, if it does (RFC 9110, section 10.2.3).
std::optional<Duration> retry_after(const HttpReply& reply);

}  // namespace fanout::internal
