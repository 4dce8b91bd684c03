#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "fanout/client/internal/http2/stream.h"
#include "fanout/net/http2/header_encoder.h"
#include "fanout/net/message.h"

namespace fanout::internal {

// Lists and encodes the headers of one connection's requests, one request at a time, in memory that
// is reused. Each protocol derives from it, to say which headers a request has.
class RequestHeaders {
 public:
  virtual ~RequestHeaders() = default;

  // Lists the stream's, in place of the last request's. They refer to its attempt.
  void list(const Http2Stream& stream, TimePoint time) {
    count_ = list_bytes_ = 0;
    if (!texts_.empty()) texts_.clear();
    add_all(stream, time);
  }

  // As SETTINGS_MAX_HEADER_LIST_SIZE counts.
  std::size_t list_bytes() const { return list_bytes_; }

  // The list as a header block, which must be sent. Valid until the next call.
  std::string_view encode();

  void set_table_limit(std::size_t bytes) { encoder_.set_table_limit(bytes); }

 protected:
  using Constant = HeaderEncoder::ConstantField;

  enum class Indexing : std::uint8_t { kAllowed, kNever };

  RequestHeaders(bool tls, std::string_view authority)
      : scheme_(":scheme", tls ? "https" : "http"), authority_(":authority", authority) {}

  virtual void add_all(const Http2Stream& stream, TimePoint time) = 0;

  // Whoever shares the connection could test a guess at an indexed value by the size of a request
  // (RFC 7541, section 7.1).
  static Indexing indexing_of(std::string_view name) {
    const bool is_secret =
        name == "authorization" || name == "cookie" || name == "proxy-authorization";
    return is_secret ? Indexing::kNever : Indexing::kAllowed;
  }

  void add_scheme() { add(scheme_); }
  void add_authority() { add(authority_); }

  void add(Constant& constant) {
    next_entry().constant = &constant;
    list_bytes_ += entry_bytes(constant.name(), constant.value());
  }

  void add(std::string_view name, std::string_view value, Indexing indexing = Indexing::kAllowed) {
    // Member by member: copying a whole entry that was just written stalls the processor.
    Entry& entry = next_entry();
    entry.constant = nullptr;
    entry.name = name;
    entry.value = value;
    entry.indexing = indexing;
    list_bytes_ += entry_bytes(name, value);
  }

  // Keeps a value that had to be made, for as long as the list.
  std::string_view keep(std::string text) { return texts_.emplace_back(std::move(text)); }

 private:
  struct Entry {
    Constant* constant = nullptr;  // If set, the rest is unused.
    std::string_view name;
    std::string_view value;
    Indexing indexing = Indexing::kAllowed;
  };

  Entry& next_entry() {
    if (count_ == entries_.size()) entries_.resize(count_ + 1);
    return entries_[count_++];
  }

  HeaderEncoder encoder_;
  Constant scheme_;
  Constant authority_;
  std::vector<Entry> entries_;
  std::size_t count_ = 0;  // Of the entries that are in use.
  std::size_t list_bytes_ = 0;
  std::deque<std::string> texts_;
};

}  // namespace fanout::internal
