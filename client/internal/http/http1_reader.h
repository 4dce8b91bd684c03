#pragma once

#include <absl/status/status.h>

#include <memory>
#include <string_view>

#include "fanout/client/internal/http/reply_builder.h"
#include "fanout/client/internal/wire/attempt.h"

namespace fanout::internal {

// Reads the HTTP/1.1 replies of one connection, one at a time, with Beast's parser. After an error
// nothing more may be fed.
class Http1ReplyReader {
 public:
  Http1ReplyReader();
  ~Http1ReplyReader();

  // Gets ready for the reply to `attempt`.
  void begin(Attempt& attempt);

  absl::Status feed(std::string_view bytes);

  // The server has closed the connection in good order, which ends a reply that gave no length.
  void feed_end();

  bool begun() const;  // Whether any byte has come.
  bool done() const;

  // Once done: whether the connection is fit for another request, and the reply.
  bool keeps_alive() const;
  ReplyBuilder& reply();

 private:
  class Impl;  // Keeps Beast's headers to one file.

  const std::unique_ptr<Impl> impl_;
};

}  // namespace fanout::internal
