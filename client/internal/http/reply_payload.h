#pragma once

#include <absl/status/status.h>

#include "fanout/client/http_message.h"

namespace fanout::internal {

// Makes `reply` what http_reply() gives for `failure` and its copies. Printing the status shows
// nothing of the reply, which may echo a secret of the request.
void attach_reply(absl::Status& failure, HttpReply reply);

}  // namespace fanout::internal
