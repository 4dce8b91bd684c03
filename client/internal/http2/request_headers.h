#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "fanout/client/internal/wire/transport.h"
#include "fanout/net/http2/header_encoder.h"

namespace fanout::internal {

// Lists and encodes the headers of one connection's requests, one request at a time, in memory that
// is reused.
class RequestHeaders {
 public:
  RequestHeaders(bool tls, std::string_view authority);

  // Lists those of a gRPC call, in place of the last request's. They refer to the attempt's head.
  void list(const Attempt& attempt, TimePoint time);

  // The same for an HTTP call.
  void list_http(const Head& head, std::string_view base_path, std::size_t body_bytes);

  // As SETTINGS_MAX_HEADER_LIST_SIZE counts.
  std::size_t list_bytes() const { return list_bytes_; }

  // The list as a header block, which must be sent. Valid until the next call.
  std::string_view encode();

  void set_table_limit(std::size_t bytes) { encoder_.set_table_limit(bytes); }

 private:
  using Field = HeaderEncoder::Field;

  enum class Indexing : std::uint8_t { kAllowed, kNever };

  struct Entry {
    Field* constant = nullptr;  // If set, the rest is unused.
    std::string_view name;
    std::string_view value;
    Indexing indexing = Indexing::kAllowed;
  };

  Entry& next_entry();
  void add(Field& constant);
  void add(std::string_view name, std::string_view value, Indexing indexing = Indexing::kAllowed);
  void add_timeout(Duration left);
  void add_metadata(std::string_view key, std::string_view value, Indexing indexing);

  HeaderEncoder encoder_;
  Field post_{":method", "POST"};
  Field scheme_;
  Field authority_;
  Field te_{"te", "trailers"};
  Field content_type_{"content-type", "application/grpc"};
  Field accept_encoding_{"grpc-accept-encoding", "gzip,deflate"};
  Field user_agent_{"user-agent", "fanout"};

  std::vector<Entry> entries_;
  std::size_t count_ = 0;  // Of the entries that are in use.
  std::size_t list_bytes_ = 0;

  // Values that had to be made.
  std::deque<std::string> texts_;
  std::string target_;
  std::string traceparent_;
  std::string timeout_text_;
  Duration timeout_{};  // What timeout_text_ says.
};

}  // namespace fanout::internal
