#include "fanout/client/internal/http2/request_headers.h"

#include <absl/strings/ascii.h>

#include "fanout/base/text.h"
#include "fanout/client/internal/http2/wire_text.h"
#include "fanout/client/internal/wire/request_metadata.h"

namespace fanout::internal {
namespace {

constexpr std::uint8_t kConstantName = NGHTTP2_NV_FLAG_NO_COPY_NAME;
constexpr std::uint8_t kConstant = kConstantName | NGHTTP2_NV_FLAG_NO_COPY_VALUE;

std::uint8_t* bytes_of(std::string_view text) {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): nghttp2 only reads them.
  return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
}

}  // namespace

std::span<const nghttp2_nv> RequestHeaders::of(const Attempt& attempt, TimePoint time) {
  const Head& head = attempt.head();
  count_ = list_bytes_ = 0;
  if (!texts_.empty()) texts_.clear();
  add(":method", "POST", kConstant);
  add(":scheme", tls_ ? "https" : "http", kConstant);
  add(":path", head.path, kConstantName);
  add(":authority", authority_, kConstant);
  if (head.deadline != kNever) {
    timeout_ = format_timeout(head.deadline - time);
    add("grpc-timeout", timeout_, kConstantName);
  }
  add("te", "trailers", kConstant);
  add("content-type", "application/grpc", kConstant);
  if (head.compression != Compression::kNone) {
    add("grpc-encoding", encoding_name(head.compression), kConstant);
  }
  add("grpc-accept-encoding", "gzip,deflate", kConstant);
  add("user-agent", "fanout", kConstant);
  if (const int previous = attempt.previous_attempts(); previous > 0) {
    add("grpc-previous-rpc-attempts", texts_.emplace_back(std::to_string(previous)), kConstantName);
  }
  for_each_entry(head, [&](std::string_view key, std::string_view value, bool is_unique) {
    if (!is_unique) return add_entry(key, value, NGHTTP2_NV_FLAG_NONE);
    // In the table of headers it would only push out what does repeat.
    add(key, unique_.assign(value), kConstantName | NGHTTP2_NV_FLAG_NO_INDEX);
  });
  if (head.credentials) {
    for (const auto& [key, value] : *head.credentials)
      add_entry(key, value, NGHTTP2_NV_FLAG_NO_INDEX);
  }
  return std::span(fields_).first(count_);
}

inline void RequestHeaders::add(std::string_view name, std::string_view value, std::uint8_t flags) {
  // Field by field: copying a whole one that was just written stalls the processor.
  if (count_ == fields_.size()) fields_.resize(count_ + 1);
  nghttp2_nv& field = fields_[count_++];
  field.name = bytes_of(name);
  field.value = bytes_of(value);
  field.namelen = name.size();
  field.valuelen = value.size();
  field.flags = flags;
  list_bytes_ += entry_bytes(name, value);
}

void RequestHeaders::add_entry(std::string_view key, std::string_view value, std::uint8_t flags) {
  // HTTP/2 forbids spaces around a value, and they mean nothing in HTTP.
  add(key,
      is_binary_key(key) ? std::string_view(texts_.emplace_back(encode_binary(value)))
                         : to_std(absl::StripAsciiWhitespace(to_absl(value))),
      flags);
}

}  // namespace fanout::internal
