#include "fanout/client/internal/grpc/response_reader.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <utility>

#include "fanout/base/text.h"
#include "fanout/client/internal/grpc/messages.h"
#include "fanout/client/internal/wire/content_encoding.h"
#include "fanout/loop/internal/scheduler.h"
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

void GrpcResponseReader::header(const Attempt& attempt, std::string_view name,
                                std::string_view value) {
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

std::optional<Outcome> GrpcResponseReader::headers_ended(Attempt& attempt, bool end_of_stream) {
  const std::size_t limit = attempt.head().max_metadata_bytes;
  if (const std::size_t bytes = std::exchange(block_bytes_, 0); bytes > limit) {
    return unreadable_reply(too_large("reply metadata of", bytes, "max_metadata_bytes", limit));
  }
  if (end_of_stream) return end(attempt);
  if (in_body_) return Outcome{absl::InternalError("the reply's trailers do not end its stream")};
  if (http_status_ >= 100 && http_status_ < 200) {
    *this = {};
    return std::nullopt;
  }
  if (!is_grpc_ || !fault_.ok() || http_status_ == 0) return end(attempt);
  in_body_ = true;
  deliver_headers(attempt, std::exchange(block_, {}));
  return std::nullopt;
}

std::optional<Outcome> GrpcResponseReader::data(Attempt& attempt, std::string_view bytes) {
  if (!in_body_) return Outcome{absl::InternalError("the reply has data before its headers")};
  if (http_status_ != 200) return std::nullopt;  // An error's body; trailers may still explain it.
  // A status among the headers cannot vouch for messages that follow it.
  if (grpc_status_ && parse_status(*grpc_status_, {}).ok()) grpc_status_.reset();
  absl::Status status = deframer_.feed(
      bytes, attempt.head().max_receive_bytes,
      [&](std::string_view message, bool compressed) {
        if (!compressed) return deliver_message(attempt, {message});
        if (encoding_.value_or(Compression::kNone) == Compression::kNone) {
          return absl::InternalError(
              "a reply is compressed, but its grpc-encoding is neither gzip nor deflate");
        }
        return deliver_message(attempt, {message, *encoding_});
      },
      [&](std::string_view start, std::size_t size) {
        return parse_in_pieces(attempt, start, size);
      });
  if (status.ok()) return std::nullopt;
  return unreadable_reply(std::move(status));
}

PieceSink* GrpcResponseReader::parse_in_pieces(Attempt& attempt, std::string_view start,
                                               std::size_t size) {
  const GrpcRequest& request = GrpcRequest::of(attempt);
  if (request.reply_prototype == nullptr || !request.static_prototype || attempt.answer().reply ||
      !ReplyParser::suits(*request.reply_prototype, start, size)) {
    return nullptr;
  }
  parser_ =
      ReplyParser::make(*Scheduler::current(), *request.reply_prototype, size, attempt.answer());
  if (parser_) attempt.traffic().reply_bytes += size;
  return parser_.get();
}

absl::Status GrpcResponseReader::status() const {
  if (grpc_status_) {
    if (absl::Status said = parse_status(*grpc_status_, grpc_message_); !said.ok()) return said;
  }
  if (!fault_.ok()) return fault_;
  if (http_status_ == 0) return absl::InternalError("the reply has no valid :status");
  if (deframer_.inside_message()) {
    return absl::InternalError("the reply ends in the middle of a message");
  }
  if (!is_grpc_) return status_of_http(http_status_, describe_content(other_content_type_));
  if (grpc_status_ && http_status_ == 200) return {};
  return status_of_http(http_status_, grpc_status_ ? "grpc-status 0" : "no grpc-status");
}

Outcome GrpcResponseReader::end(Attempt& attempt) {
  Outcome outcome = conclude(attempt, status(), std::move(block_));
  // With these a gateway has given up on the server behind it.
  if (http_status_ == 502 || http_status_ == 504) outcome.may_run_on = true;
  return outcome;
}

}  // namespace fanout::internal
