#include "fanout/client/internal/http/request_fields.h"

#include "fanout/base/ascii.h"
#include "fanout/client/internal/http/outgoing_request.h"
#include "fanout/client/internal/wire/content_encoding.h"
#include "fanout/client/internal/wire/request_metadata.h"

namespace fanout::internal {

void append_target(std::string& out, std::string_view base_path, Attempt& attempt) {
  const std::string& target = OutgoingRequest::of(attempt).target;
  out += base_path;
  if (base_path.empty() && !target.starts_with('/')) out += '/';
  out += target;
}

std::string_view request_body(Attempt& attempt, std::string& compressed) {
  const std::string_view body = OutgoingRequest::of(attempt).body;
  attempt.traffic().request_bytes = body.size();
  const Compression compression = attempt.head().compression;
  if (body.empty() || compression == Compression::kNone) return body;
  compressed = compress(body, compression);
  return compressed;
}

void for_each_field(Attempt& attempt, std::size_t body_bytes, AddField add) {
  const CallHead& head = attempt.head();
  const OutgoingRequest& http = OutgoingRequest::of(attempt);
  const auto has = [](const auto& metadata, std::string_view name) {
    return metadata && metadata->get(name);
  };
  const auto add_default = [&](std::string_view name, std::string_view value) {
    if (!has(head.metadata, name) && !has(head.credentials, name))
      add(name, value, FieldKind::kUsual);
  };
  add_default("user-agent", "fanout");
  add_default("accept", http.wants_whole_reply ? "*/*" : "application/json");
  // A range is meant of the bytes as the caller will see them.
  if (!has(head.metadata, "range")) add_default("accept-encoding", "gzip");
  if (http.sends_json) add_default("content-type", "application/json");
  if (body_bytes > 0 && head.compression != Compression::kNone) {
    add("content-encoding", encoding_name(head.compression), FieldKind::kUsual);
  }
  // Servers demand a length where a body is usual, even if it is empty.
  if (body_bytes > 0 || http.method == "POST" || http.method == "PUT" || http.method == "PATCH") {
    add("content-length", std::to_string(body_bytes), FieldKind::kTemporary);
  }
  for_each_entry(head, [&](std::string_view name, std::string_view value, bool is_unique) {
    if (has(head.credentials, name)) return;
    add(name, ascii::trim(value), is_unique ? FieldKind::kTemporary : FieldKind::kUsual);
  });
  if (!head.credentials) return;
  for (const auto& [name, value] : *head.credentials) {
    add(name, ascii::trim(value), FieldKind::kSecret);
  }
}

}  // namespace fanout::internal
