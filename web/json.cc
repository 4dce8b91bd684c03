#include "fanout/web/json.h"

#include <absl/strings/match.h>

#include <exception>
#include <vector>

#include "fanout/base/ascii.h"
#include "fanout/base/json_text.h"
#include "fanout/base/spares.h"
#include "fanout/base/text.h"
#include "fanout/json/parse.h"
#include "fanout/json/print.h"
#include "fanout/loop/error.h"
#include "fanout/loop/log.h"
#include "fanout/loop/scope.h"
#include "fanout/proxy/as_completed.h"
#include "fanout/proxy/task.h"
#include "fanout/web/internal/media_type.h"
#include "fanout/web/internal/page/parts.h"
#include "fanout/web/internal/routing/failure.h"

namespace fanout::web {
namespace {

using fanout::internal::append_json_number;
using fanout::internal::append_json_string;

constexpr std::string_view kJson = "application/json";
constexpr std::string_view kJsonLines = "application/x-ndjson";

void append_json(std::string& out, const Value& value);

void append_list(std::string& out, const Value& list) {
  out += '[';
  for (std::size_t i = 0; i < list.size(); ++i) {
    if (i > 0) out += ',';
    append_json(out, list.at(i));
  }
  out += ']';
}

// The object's brace, or an earlier member, is the last thing in `out`.
void append_member(std::string& out, std::string_view name, const Value& value) {
  if (out.back() != '{') out += ',';
  append_json_string(out, name);
  out += ':';
  append_json(out, value);
}

void append_record(std::string& out, const Value& record) {
  out += '{';
  for (std::size_t i = 0; i < record.size(); ++i) {
    append_member(out, record.name_at(i), record.at(i));
  }
  out += '}';
}

void append_map(std::string& out, const Value& map) {
  out += '{';
  for (const auto& [key, value] : map.entries()) {
    if (key.kind() == Value::Kind::kString) {
      append_member(out, key.text(), value);
    } else {
      append_member(out, to_json(key), value);
    }
  }
  out += '}';
}

std::string line_for(const internal::FieldView& entry, Page& page) {
  try {
    return to_json({{"name", entry.name()}, {"value", entry.value()}}) + '\n';
  } catch (const Cancelled&) {
    throw;
  } catch (...) {
    const Failure failure = internal::describe_failure(std::current_exception());
    internal::Parts::note_degraded(page);
    if (failure.status >= 500) {
      fanout::internal::report(
          Diagnostic::Kind::kWarning,
          "stream_json: entry \"" + std::string(entry.name()) + "\" failed: " + failure.cause);
    }
    const std::string_view message = internal::text_for_visitor(failure);
    return to_json({{"name", entry.name()},
                    {"error", {{"status", failure.status}, {"message", message}}}}) +
           '\n';
  }
}

void append_json(std::string& out, const Value& value) {
  using enum Value::Kind;
  switch (value.kind()) {
    case kNull:
      out += "null";
      return;
    case kBool:
      out += value.as_bool() ? "true" : "false";
      return;
    case kInt:
      return append_json_number(out, value.as_int());
    case kUnsigned:
      return append_json_number(out, value.as_unsigned());
    case kFloat:
      return append_json_number(out, value.as_float());
    case kString:
    case kHtml:
    case kUrl:
      return append_json_string(out, value.text());
    case kMessage:
      return fanout::internal::print_json(out, value.message(), {.print_defaults = true});
    case kList:
      return append_list(out, value);
    case kMap:
      return append_map(out, value);
    case kRecord:
      return append_record(out, value);
    case kProxy:
      return append_json(out, value.wait());
  }
}

std::string_view json_body(const Request& request) {
  // A form on another site cannot send these types, so this also keeps its posts out.
  const std::string_view type = internal::media_type(request.header("Content-Type"));
  const bool is_json = ascii::equal_ignoring_case(type, kJson) ||
                       (ascii::begins_with(type, "application/") &&
                        absl::EndsWithIgnoreCase(fanout::internal::to_absl(type), "+json"));
  if (!is_json) throw HttpError(415, "Send the body with Content-Type: application/json.");
  return request.decoded_body();
}

fanout::internal::JsonParseOptions parse_options(const ReadJsonOptions& options) {
  return {.ignore_unknown_fields = options.ignore_unknown_fields,
          .max_memory_bytes = options.max_memory_bytes};
}

void check_parsed(const absl::Status& status) {
  if (status.ok()) return;
  const std::string cause(status.message());
  if (absl::IsInvalidArgument(status)) throw HttpError(400, "The JSON is not valid: " + cause);
  if (absl::IsResourceExhausted(status)) throw HttpError(413, "The JSON is too large: " + cause);
  throw Error(status);
}

}  // namespace

std::string to_json(const internal::JsonArgument& data) {
  std::string json;
  append_json(json, data.value());
  return json;
}

void send_json(Page& page, const internal::JsonArgument& data) {
  std::string json;
  const fanout::internal::spares::BufferLoan loan(json);
  append_json(json, data.value());
  page.body(kJson, json);
}

// An entry may hold many proxies at any depth, so each is written by a task of its own.
void stream_json(Page& page, internal::FieldViews entries) {
  page.body(kJsonLines, "");
  std::vector<Task<std::string>> lines;
  lines.reserve(entries.size());
  for (const internal::FieldView& entry : entries) {
    lines.push_back(fanout::async([&] { return line_for(entry, page); }));
  }
  // The tasks have the caller's deadline, at which each gives a line with its error. The wait for
  // them must outlast it. They are cancelled with the caller too, and reading one then throws.
  auto settled = as_completed(lines);
  const auto next = [&] {
    const Scope past_the_deadline({.shield = true});
    return settled.begin();
  };
  for (auto line = next(); line != settled.end(); line = next()) {
    if (cancelled()) throw Cancelled();
    page.body(kJsonLines, **line);
  }
}

void send_json_error(const Request& /*request*/, Page& page, const Failure& failure) {
  const std::string_view message = internal::text_for_visitor(failure);
  send_json(page, {{"error", {{"status", failure.status}, {"message", message}}}});
}

void read_json(const Request& request, google::protobuf::Message& message,
               const ReadJsonOptions& options) {
  check_parsed(fanout::internal::parse_json(json_body(request), message, parse_options(options)));
}

void internal::read_json_array(const Request& request,
                               absl::FunctionRef<google::protobuf::Message&()> add,
                               const ReadJsonOptions& options) {
  check_parsed(fanout::internal::parse_json_array(json_body(request), add, parse_options(options)));
}

}  // namespace fanout::web
