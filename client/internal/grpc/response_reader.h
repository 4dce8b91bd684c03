#pragma once

#include <absl/status/status.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "fanout/client/internal/grpc/reply_parser.h"
#include "fanout/client/internal/http2/response_reader.h"
#include "fanout/net/grpc/deframer.h"

namespace fanout::internal {

// Reads an HTTP/2 response by gRPC's rules.
class GrpcResponseReader final : public ResponseReader {
 public:
  void header(const Attempt& attempt, std::string_view name, std::string_view value) override;
  std::optional<Outcome> headers_ended(Attempt& attempt, bool end_of_stream) override;
  std::optional<Outcome> data(Attempt& attempt, std::string_view bytes) override;
  Outcome data_ended(Attempt& attempt) override { return end(attempt); }
  bool begun() const override { return in_body_ || http_status_ != 0; }
  std::size_t bytes_to_come() const override { return deframer_.bytes_to_come(); }
  void abandon() override { parser_.reset(); }

 private:
  PieceSink* parse_in_pieces(Attempt& attempt, std::string_view start, std::size_t size);
  absl::Status status() const;
  Outcome end(Attempt& attempt);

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
  std::unique_ptr<ReplyParser> parser_;  // Of a reply that comes in pieces.
};

}  // namespace fanout::internal
