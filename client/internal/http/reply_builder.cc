#include "fanout/client/internal/http/reply_builder.h"

#include <absl/status/statusor.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "fanout/base/ascii.h"
#include "fanout/base/compression.h"
#include "fanout/client/internal/http/http_head.h"
#include "fanout/client/internal/http/http_status.h"
#include "fanout/client/internal/wire/codec.h"
#include "fanout/client/internal/wire/request_metadata.h"

namespace fanout::internal {
namespace {

// Without overflow, since a server may announce any size.
absl::Status check_sum(std::size_t have, std::size_t more, std::string_view what,
                       std::string_view option, std::size_t limit) {
  const std::size_t sum = have + std::min(more, SIZE_MAX - have);
  return sum > limit ? too_large(what, sum, option, limit) : absl::OkStatus();
}

// What a successful reply lacks to be read as JSON, apart from the parser's findings.
absl::Status check_readable(const HttpReply& reply, const HttpHead& request) {
  if (reply.body.empty()) {
    // A read with no answer must not pass for a message with every field at its default.
    const bool is_owed = request.method == "GET" && reply.status != 204;
    return is_owed ? absl::InternalError("the reply has no body, where JSON was expected")
                   : absl::OkStatus();
  }
  if (!ascii::trim(reply.body).starts_with('<') || !is_html(reply)) return {};
  return absl::InternalError(
      absl::StrCat("the reply is not JSON: HTTP status ", reply.status,
                   " with an HTML page, perhaps a proxy's error page or a login page"));
}

}  // namespace

void ReplyBuilder::set_status(int status) {
  reply_.status = status;
  reply_.headers = {};
  reply_.headers.add(std::string(kStatusKey), std::to_string(status));
  header_bytes_ += entry_bytes(kStatusKey, "200");
}

absl::Status ReplyBuilder::check_header_bytes(std::size_t more) const {
  return check_sum(header_bytes_, more, "reply metadata of at least", "max_metadata_bytes",
                   max_header_bytes_);
}

absl::Status ReplyBuilder::add_header(std::string_view name, std::string_view value) {
  if (absl::Status status = check_header_bytes(entry_bytes(name, value)); !status.ok()) {
    return status;
  }
  header_bytes_ += entry_bytes(name, value);
  reply_.headers.add(std::string(name), std::string(value));
  return {};
}

absl::Status ReplyBuilder::check_body_bytes(std::size_t more) const {
  return check_sum(reply_.body.size(), more, "reply of at least", "max_receive_bytes",
                   max_body_bytes_);
}

absl::Status ReplyBuilder::add_body(std::string_view bytes) {
  absl::Status status = check_body_bytes(bytes.size());
  if (status.ok()) reply_.body += bytes;
  return status;
}

// A body in any other encoding stays as it is, and keeps the header that says so.
absl::Status ReplyBuilder::decompress() {
  const std::optional<std::string_view> encoding = reply_.headers.get("content-encoding");
  const auto is = [&](std::string_view name) {
    return ascii::equal_ignoring_case(*encoding, name);
  };
  // A range of a compressed body cannot be decompressed by itself.
  if (!encoding || reply_.body.empty() || reply_.status == 206) return {};
  if (!is("gzip") && !is("x-gzip") && !is("deflate")) return {};

  absl::StatusOr<std::string> plain = inflate(reply_.body, max_body_bytes_);
  if (absl::IsResourceExhausted(plain.status())) {
    return too_large("decompressed reply of at least", max_body_bytes_ + 1, "max_receive_bytes",
                     max_body_bytes_);
  }
  if (!plain.ok()) return absl::InternalError("the reply's compressed body is corrupt or cut");
  reply_.body = *std::move(plain);
  Metadata still_true;
  for (const auto& [name, value] : reply_.headers) {
    if (name != "content-encoding" && name != "content-length") still_true.add(name, value);
  }
  reply_.headers = std::move(still_true);
  return {};
}

Outcome ReplyBuilder::deliver(Attempt& attempt) && {
  if (absl::Status status = decompress(); !status.ok()) return {std::move(status)};
  if (!reply_.ok()) {
    Outcome outcome{failure_of(reply_)};
    outcome.retry_after = retry_after(reply_);
    // As for a gRPC failure with no message. Passing them as headers would rule out a retry.
    outcome.trailers = std::move(reply_.headers);
    return outcome;
  }
  const HttpHead& request = *attempt.head().http;
  if (request.wants == HttpHead::Wants::kJson) {
    if (absl::Status status = check_readable(reply_, request); !status.ok()) {
      return {.status = std::move(status), .trailers = std::move(reply_.headers)};
    }
  }
  attempt.headers_received(std::move(reply_.headers));
  return {attempt.message_received({.bytes = reply_.body, .format = WireMessage::Format::kJson})};
}

}  // namespace fanout::internal
