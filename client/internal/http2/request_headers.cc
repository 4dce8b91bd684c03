#include "fanout/client/internal/http2/request_headers.h"

#include <absl/strings/ascii.h>

#include <span>
#include <utility>

#include "fanout/base/text.h"
#include "fanout/client/internal/http/http_head.h"
#include "fanout/client/internal/http/request_fields.h"
#include "fanout/client/internal/wire/request_metadata.h"
#include "fanout/net/grpc/wire_text.h"

namespace fanout::internal {
namespace {

// Whoever shares the connection could test a guess at an indexed value by the size of a request
// (RFC 7541, section 7.1).
bool is_secret(std::string_view name) {
  return name == "authorization" || name == "cookie" || name == "proxy-authorization";
}

}  // namespace

RequestHeaders::RequestHeaders(bool tls, std::string_view authority)
    : scheme_(":scheme", tls ? "https" : "http"), authority_(":authority", authority) {}

inline RequestHeaders::Entry& RequestHeaders::next_entry() {
  if (count_ == entries_.size()) entries_.resize(count_ + 1);
  return entries_[count_++];
}

inline void RequestHeaders::add(Field& constant) {
  next_entry().constant = &constant;
  list_bytes_ += entry_bytes(constant.name(), constant.value());
}

inline void RequestHeaders::add(std::string_view name, std::string_view value, Indexing indexing) {
  // Member by member: copying a whole entry that was just written stalls the processor.
  Entry& entry = next_entry();
  entry.constant = nullptr;
  entry.name = name;
  entry.value = value;
  entry.indexing = indexing;
  list_bytes_ += entry_bytes(name, value);
}

void RequestHeaders::list(const Attempt& attempt, TimePoint time) {
  const Head& head = attempt.head();
  count_ = list_bytes_ = 0;
  if (!texts_.empty()) texts_.clear();
  add(post_);
  add(scheme_);
  add(":path", head.path);
  add(authority_);
  if (head.deadline != kNever) add_timeout(head.deadline - time);
  add(te_);
  add(content_type_);
  if (head.compression != Compression::kNone) add("grpc-encoding", encoding_name(head.compression));
  add(accept_encoding_);
  add(user_agent_);
  if (const int previous = attempt.previous_attempts(); previous > 0) {
    add("grpc-previous-rpc-attempts", texts_.emplace_back(std::to_string(previous)));
  }
  for_each_entry(head, [&](std::string_view key, std::string_view value, bool is_unique) {
    if (!is_unique) {
      return add_metadata(key, value, is_secret(key) ? Indexing::kNever : Indexing::kAllowed);
    }
    // In the table of headers it would only push out what does repeat.
    add(key, traceparent_.assign(value), Indexing::kNever);
  });
  if (head.credentials) {
    for (const auto& [key, value] : *head.credentials) add_metadata(key, value, Indexing::kNever);
  }
}

void RequestHeaders::list_http(const Head& head, std::string_view base_path,
                               std::size_t body_bytes) {
  count_ = list_bytes_ = 0;
  if (!texts_.empty()) texts_.clear();
  target_.clear();
  append_target(target_, base_path, head);
  add(":method", head.http->method);
  add(scheme_);
  add(":path", target_, Indexing::kNever);  // Its holes seldom repeat, and may be secret.
  add(authority_);
  const auto add_field = [&](std::string_view name, std::string_view value, FieldKind kind) {
    if (kind == FieldKind::kTemporary) value = texts_.emplace_back(value);
    const bool may_index = kind == FieldKind::kUsual && !is_secret(name);
    add(name, value, may_index ? Indexing::kAllowed : Indexing::kNever);
  };
  for_each_field(head, body_bytes, add_field);
}

void RequestHeaders::add_timeout(Duration left) {
  const Duration rounded = round_timeout(left);
  if (std::exchange(timeout_, rounded) != rounded) timeout_text_ = format_timeout(rounded);
  add("grpc-timeout", timeout_text_);
}

void RequestHeaders::add_metadata(std::string_view key, std::string_view value, Indexing indexing) {
  // HTTP/2 forbids spaces around a value, and they mean nothing in HTTP.
  add(key,
      is_binary_key(key) ? std::string_view(texts_.emplace_back(encode_binary(value)))
                         : to_std(absl::StripAsciiWhitespace(to_absl(value))),
      indexing);
}

std::string_view RequestHeaders::encode() {
  encoder_.begin_block();
  for (const Entry& entry : std::span(entries_).first(count_)) {
    if (entry.constant != nullptr) {
      encoder_.add(*entry.constant);
    } else if (entry.indexing == Indexing::kAllowed) {
      encoder_.add(entry.name, entry.value);
    } else {
      encoder_.add_never_indexed(entry.name, entry.value);
    }
  }
  return encoder_.block();
}

}  // namespace fanout::internal
