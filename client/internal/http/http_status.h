#pragma once

#include "fanout/client/http_message.h"
#include "fanout/client/internal/wire/attempt.h"

namespace fanout::internal {

// How an attempt ends whose reply is outside 2xx. http_reply() gets the reply back from the status,
// whose message quotes nothing of it, since it may echo the request.
Outcome failure_of(const HttpReply& reply);

bool is_html(const HttpReply& reply);

}  // namespace fanout::internal
