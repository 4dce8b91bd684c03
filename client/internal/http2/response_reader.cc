#include "fanout/client/internal/http2/response_reader.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <utility>

#include "fanout/base/text.h"
#include "fanout/client/internal/wire/request_metadata.h"
#include "fanout/net/grpc/wire_text.h"

namespace fanout::internal {
namespace {

bool is_grpc_content_type(std::string_view type) {
  constexpr std::string_view kGrpc = "application/grpc";
  if (type == kGrpc) return true;
  return type.size() >= kGrpc.size() && absl::StartsWithIgnoreCase(to_absl(type), to_absl(kGrpc)) &&
         (type.size() == kGrpc.size() || type[kGrpc.size()] == '+' || type[kGrpc.size()] == ';');
}

std::string describe_content(const std::string& type) {
  if (type.empty()) return "no content-type";
  if (absl::StartsWithIgnoreCase(type, "text/html")) {
    return "an HTML page, perhaps a proxy's error page";
  }
  return absl::StrCat("content-type \"", type, "\"");
}

}  // namespace

void ResponseReader::header(const Attempt& attempt, std::string_view name, std::string_view value) {
  block_bytes_ += entry_bytes(name, value);
  // Each comma makes another entry, with a copy of the key.
  if (is_binary_key(name)) block_bytes_ += std::ranges::count(value, ',') * entry_bytes(name, {});
  if (block_bytes_ > attempt.head().max_metadata_bytes) return;
  if (name == ":status") {
    if (in_body_) return;
    http_status_ = 200;
    if (value != "200" && !absl::SimpleAtoi(to_absl(value), &http_status_)) http_status_ = 0;
  } else if (name == "content-type") {
    if (in_body_) return;
    is_grpc_ = is_grpc_content_type(value);
    if (!is_grpc_) other_content_type_ = value;
  } else if (name == "grpc-status") {
    // Of several, a failure stands.
    if (!grpc_status_ || *grpc_status_ == "0") grpc_status_.emplace(value);
  } else if (name == "grpc-message") {
    grpc_message_ = value;
  } else if (name == "grpc-encoding") {
    encoding_ = encoding_named(value);
  } else if (name != "grpc-accept-encoding" && !name.starts_with(':')) {
    fault_.Update(add_received(block_, name, value));
  }
}

std::optional<Outcome> ResponseReader::headers_ended(Attempt& attempt, bool end_of_stream) {
  const std::size_t limit = attempt.head().max_metadata_bytes;
  if (const std::size_t bytes = std::exchange(block_bytes_, 0); bytes > limit) {
    return Outcome{too_large("reply metadata of", bytes, "max_metadata_bytes", limit)};
  }
  if (end_of_stream) return conclude();
  if (in_body_) return Outcome{absl::InternalError("the reply's trailers do not end its stream")};
  if (http_status_ >= 100 && http_status_ < 200) {
    *this = {};
    return std::nullopt;
  }
  if (!is_grpc_ || !fault_.ok() || http_status_ == 0) return conclude();
  in_body_ = true;
  attempt.headers_received(std::exchange(block_, {}));
  return std::nullopt;
}

std::optional<Outcome> ResponseReader::data(Attempt& attempt, std::string_view bytes) {
  if (!in_body_) return Outcome{absl::InternalError("the reply has data before its headers")};
  if (http_status_ != 200) return std::nullopt;  // An error's body; trailers may still explain it.
  // A status among the headers cannot vouch for messages that follow it.
  if (grpc_status_ && parse_status(*grpc_status_, {}).ok()) grpc_status_.reset();
  absl::Status status = deframer_.feed(
      bytes, attempt.head().max_receive_bytes,
      [&](std::string_view message, bool compressed) {
        if (!compressed) return attempt.message_received({message});
        if (encoding_.value_or(Compression::kNone) == Compression::kNone) {
          return absl::InternalError(
              "a reply is compressed, but its grpc-encoding is neither gzip nor deflate");
        }
        return attempt.message_received({message, *encoding_});
      },
      [&](std::string_view start, std::size_t size) { return attempt.message_begun(start, size); });
  if (status.ok()) return std::nullopt;
  return Outcome{std::move(status)};
}

Outcome ResponseReader::data_ended() { return conclude(); }

Outcome ResponseReader::conclude() {
  Outcome outcome{{}, Reach::kMaybeExecuted, std::move(block_)};
  if (grpc_status_) outcome.status = parse_status(*grpc_status_, grpc_message_);
  if (!outcome.status.ok()) return outcome;
  if (!fault_.ok()) {
    outcome.status = fault_;
  } else if (http_status_ == 0) {
    outcome.status = absl::InternalError("the reply has no valid :status");
  } else if (deframer_.inside_message()) {
    outcome.status = absl::InternalError("the reply ends in the middle of a message");
  } else if (!is_grpc_) {
    outcome.status = status_of_http(http_status_, describe_content(other_content_type_));
  } else if (!grpc_status_ || http_status_ != 200) {
    outcome.status =
        status_of_http(http_status_, grpc_status_ ? "grpc-status 0" : "no grpc-status");
  }
  return outcome;
}

}  // namespace fanout::internal
