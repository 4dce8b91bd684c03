#pragma once

#include <absl/status/status.h>

#include <cstddef>
#include <string_view>

#include "fanout/client/http_message.h"
#include "fanout/client/internal/wire/attempt.h"

namespace fanout::internal {

// Gathers one HTTP reply within a call's limits, and then tells its attempt what it means. The
// attempt hears nothing before the reply is whole, so one that is cut can still be retried.
class ReplyBuilder {
 public:
  explicit ReplyBuilder(const CallHead& head)
      : max_header_bytes_(head.max_metadata_bytes), max_body_bytes_(head.max_receive_bytes) {}

  // Begins a block of headers, in place of an interim (1xx) one.
  void set_status(int status);
  int status() const { return reply_.status; }  // 0 before any.

  // RESOURCE_EXHAUSTED past a limit. Interim headers count too, so that they cannot go on for ever.
  absl::Status add_header(std::string_view name, std::string_view value);
  absl::Status check_header_bytes(std::size_t more) const;
  absl::Status add_body(std::string_view bytes);
  absl::Status check_body_bytes(std::size_t more) const;

  const HttpReply& reply() const { return reply_; }

  // How the attempt is to end if the rest of the reply is malformed or over a limit. A typed call
  // keeps the status of a failure, which says more than its body would.
  Outcome give_up(Attempt& attempt, absl::Status cause) const;

  // Gives the attempt its answer, and returns how it is to end.
  Outcome deliver(Attempt& attempt) &&;

 private:
  absl::Status decompress();
  absl::Status give_value(Attempt& attempt);

  HttpReply reply_{.status = 0};
  std::size_t header_bytes_ = 0;
  std::size_t max_header_bytes_;
  std::size_t max_body_bytes_;
};

}  // namespace fanout::internal
