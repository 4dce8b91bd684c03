#include "fanout/client/internal/wire/codec.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <climits>
#include <utility>

#include "fanout/base/compression.h"
#include "fanout/base/text.h"
#include "fanout/json/parse.h"

namespace fanout::internal {
namespace {

Wrapper wrapper_of(Compression compression) {
  return compression == Compression::kGzip ? Wrapper::kGzip : Wrapper::kZlib;
}

absl::Status decompress(WireMessage message, std::size_t limit, std::string& out) {
  absl::StatusOr<std::string> plain =
      inflate(message.bytes, limit, wrapper_of(message.compression));
  if (absl::IsResourceExhausted(plain.status())) {
    return too_large("decompressed reply of at least", limit + 1, "max_receive_bytes", limit);
  }
  if (!plain.ok()) {
    return absl::InternalError(
        absl::StrCat("the reply's ", to_absl(encoding_name(message.compression)), " is corrupt"));
  }
  out = *std::move(plain);
  return {};
}

// HttpService takes only full messages. An empty body, as a 204 has, is an empty message.
absl::Status parse_json_reply(std::string_view text, google::protobuf::MessageLite& reply) {
  if (text.empty()) {
    reply.Clear();
    return check_parsed(true, reply);
  }
  const absl::Status status = parse_json(text, static_cast<google::protobuf::Message&>(reply),
                                         {.ignore_unknown_fields = true});
  if (status.ok()) return {};
  return absl::InternalError(
      absl::StrCat("the reply is not a valid ", reply.GetTypeName(), ": ", status.message()));
}

}  // namespace

absl::Status parse_reply(WireMessage message, std::size_t max_receive_bytes,
                         google::protobuf::MessageLite& reply) {
  const std::size_t limit = std::min(max_receive_bytes, kLargestMessage);
  if (message.bytes.size() > limit) {
    return too_large("reply of", message.bytes.size(), "max_receive_bytes", limit);
  }
  if (message.format == WireMessage::Format::kJson) return parse_json_reply(message.bytes, reply);
  std::string plain;
  if (message.compression != Compression::kNone) {
    if (absl::Status status = decompress(message, limit, plain); !status.ok()) return status;
    message.bytes = plain;
  }
  return check_parsed(
      reply.ParsePartialFromArray(message.bytes.data(), static_cast<int>(message.bytes.size())),
      reply);
}

absl::Status check_parsed(bool parsed, const google::protobuf::MessageLite& reply) {
  if (parsed && reply.IsInitialized()) return {};
  return absl::InternalError(absl::StrCat("the reply is not a valid ", reply.GetTypeName()));
}

std::string_view encoding_name(Compression compression) {
  if (compression == Compression::kNone) return "identity";
  return compression == Compression::kGzip ? "gzip" : "deflate";
}

std::optional<Compression> encoding_named(std::string_view name) {
  for (const auto compression : {Compression::kNone, Compression::kGzip, Compression::kDeflate}) {
    if (name == encoding_name(compression)) return compression;
  }
  return std::nullopt;
}

std::string compress(std::string_view bytes, Compression compression) {
  return deflate(bytes, wrapper_of(compression));
}

}  // namespace fanout::internal
