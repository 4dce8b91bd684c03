#include "fanout/web/internal/rpc/ending.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>

#include <cstddef>
#include <map>
#include <string_view>
#include <utility>

#include "fanout/base/json_text.h"
#include "fanout/base/text.h"
#include "fanout/net/grpc/deframer.h"
#include "fanout/net/grpc/wire_text.h"
#include "fanout/web/internal/rpc/rich_status.h"
#include "fanout/web/internal/rpc/status_mapping.h"

namespace fanout::web::internal {
namespace {

using fanout::internal::append_json_string;
using fanout::internal::encode_binary;
using fanout::internal::to_std;

// The flags in the prefix of a body's last message.
constexpr std::uint8_t kGrpcWebTrailers = 0x80;
constexpr std::uint8_t kConnectEndOfStream = 0x02;

std::string framed(std::uint8_t flags, std::string_view message) {
  fanout::internal::Prefix prefix = fanout::internal::make_prefix(false, message.size());
  prefix[0] = flags;
  return std::string(prefix.begin(), prefix.end()).append(message);
}

std::string connect_name(absl::StatusCode code) {
  if (code == absl::StatusCode::kCancelled) return "canceled";
  return absl::AsciiStrToLower(absl::StatusCodeToString(code));
}

std::string connect_error(const absl::Status& status) {
  std::string json = R"({"code":")" + connect_name(status.code()) + R"(","message":)";
  append_json_string(json, to_std(status.message()));
  const auto details = details_of(status);
  for (const google::protobuf::Any& detail : details) {
    json += &detail == &details.front() ? R"(,"details":[{"type":)" : R"(,{"type":)";
    const std::string_view url = detail.type_url();
    append_json_string(json, url.substr(url.rfind('/') + 1));
    json += R"(,"value":")" + encode_binary(detail.value()) + R"("})";
  }
  return json + (details.empty() ? "}" : "]}");
}

// {"key":["value","value"]}
std::string connect_metadata(const Headers& trailers) {
  std::map<std::string_view, std::string> lists;
  for (const auto [name, value] : trailers) {
    std::string& list = lists[name];
    if (!list.empty()) list += ',';
    append_json_string(list, value);
  }
  std::string json = "{";
  for (const auto& [name, list] : lists) {
    if (json.size() > 1) json += ',';
    append_json_string(json, name);
    json.append(":[").append(list).append("]");
  }
  return json + '}';
}

std::string connect_end_of_stream(const absl::Status& status, const Headers& trailers) {
  std::string json = "{";
  if (!status.ok()) json += R"("error":)" + connect_error(status);
  if (!trailers.lines().empty()) {
    json += (status.ok() ? R"("metadata":)" : R"(,"metadata":)") + connect_metadata(trailers);
  }
  return json + '}';
}

}  // namespace

Headers grpc_trailers(const absl::Status& status, Headers trailers) {
  trailers.add("grpc-status", std::to_string(static_cast<int>(status.code())));
  if (!status.message().empty()) {
    trailers.add("grpc-message", fanout::internal::format_message(to_std(status.message())));
  }
  if (const auto rich = rich_status_of(status)) {
    // Most callers take 8 KiB of trailers. Past that they would lose the code and message too.
    constexpr std::size_t kMostBytes = std::size_t{7} * 1024;
    const std::string details = encode_binary(*rich);
    if (trailers.lines().size() + details.size() <= kMostBytes) {
      trailers.add("grpc-status-details-bin", details);
    }
  }
  return trailers;
}

std::string closing_message(RpcWire wire, const absl::Status& status, const Headers& trailers) {
  if (wire == RpcWire::kConnectStream) {
    return framed(kConnectEndOfStream, connect_end_of_stream(status, trailers));
  }
  const std::string message = framed(kGrpcWebTrailers, grpc_trailers(status, trailers).lines());
  return wire == RpcWire::kGrpcWebText ? absl::Base64Escape(message) : message;
}

void add_trailers_to_head(Headers& head, const Headers& trailers) {
  for (const auto [name, value] : trailers) head.add("trailer-" + std::string(name), value);
}

RefusalResponse failure_response(const Dialect& dialect, const absl::Status& status,
                                 Headers headers, const Headers& trailers) {
  RefusalResponse response{.status = 200, .headers = std::move(headers)};
  const bool is_plain_http = dialect.wire == RpcWire::kConnectUnary;
  response.headers.add("content-type", is_plain_http ? "application/json" : dialect.content_type);
  // For a caller whose compression was refused.
  if (absl::IsUnimplemented(status)) response.headers.add(dialect.accept_header(), "gzip,deflate");
  if (is_plain_http) {
    response.status = http_status_for_code(status.code());
    add_trailers_to_head(response.headers, trailers);
    response.body = connect_error(status);
  } else if (dialect.wire == RpcWire::kGrpc) {
    // Only this form, "trailers-only", lets a caller retry.
    for (const auto [name, value] : trailers) response.headers.add(name, value);
    response.headers = grpc_trailers(status, std::move(response.headers));
  } else {
    // gRPC-Web allows trailers-only too, but a script of another origin could not read it.
    response.body = closing_message(dialect.wire, status, trailers);
  }
  return response;
}

}  // namespace fanout::web::internal
