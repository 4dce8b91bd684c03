#pragma once

#include <absl/status/status.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "fanout/client/internal/wire/transport.h"
#include "fanout/net/grpc/deframer.h"

namespace fanout::internal {

// Turns the headers and data of one HTTP/2 response into a gRPC reply for an Attempt. A function
// that returns an Outcome has ended the reply, and nothing may be fed after it.
class ResponseReader {
 public:
  void header(const Attempt& attempt, std::string_view name, std::string_view value);
  std::optional<Outcome> headers_ended(Attempt& attempt, bool end_of_stream);
  std::optional<Outcome> data(Attempt& attempt, std::string_view bytes);

  // The stream ended with a DATA frame.
  Outcome data_ended();

  // Whether the server has said anything.
  bool begun() const { return in_body_ || http_status_ != 0; }

  std::size_t bytes_to_come() const { return deframer_.bytes_to_come(); }

 private:
  Outcome conclude();

  bool in_body_ = false;
  bool is_grpc_ = false;
  int http_status_ = 0;
  std::optional<Compression> encoding_ = Compression::kNone;  // Empty if it is unknown.
  std::size_t block_bytes_ = 0;
  Metadata block_;
  absl::Status fault_;
  std::string other_content_type_;
  std::optional<std::string> grpc_status_;
  std::string grpc_message_;
  Deframer deframer_;
};

}  // namespace fanout::internal
