#include "fanout/client/internal/http/json_body.h"

#include <absl/strings/str_cat.h>

#include <exception>

#include "fanout/json/parse.h"
#include "fanout/json/print.h"

namespace fanout::internal {
namespace {

using google::protobuf::Message;

// An API gains fields without asking its clients.
constexpr JsonParseOptions kReplyOptions{.ignore_unknown_fields = true};

absl::Status as_failure(const absl::Status& parsed, absl::string_view kind, const Message& type) {
  if (parsed.ok()) return {};
  return {
      absl::IsResourceExhausted(parsed) ? parsed.code() : absl::StatusCode::kInternal,
      absl::StrCat("the reply is not a valid ", kind, type.GetTypeName(), ": ", parsed.message())};
}

}  // namespace

absl::Status encode_json(const Message& body, std::string_view method, std::string& out) {
  if (!body.IsInitialized()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the request lacks required fields: ", body.InitializationErrorString()));
  }
  try {
    // To most servers a missing field is not a zero. A PATCH changes only what it names. A name
    // such as STATE_UNSPECIFIED is the .proto file's own, and a server that has none would refuse
    // it.
    print_json(out, body, {.print_defaults = method != "PATCH", .print_unspecified = false});
    return {};
  } catch (const std::exception& error) {
    return absl::InvalidArgumentError(error.what());
  }
}

absl::Status decode_object(std::string_view text, Message& reply) {
  if (!text.empty()) return as_failure(parse_json(text, reply, kReplyOptions), "", reply);
  if (reply.IsInitialized()) return {};
  return as_failure(absl::InvalidArgumentError("it is empty"), "", reply);
}

absl::Status decode_array(std::string_view text, const Message& prototype,
                          absl::FunctionRef<Message&()> add) {
  if (text.empty()) return {};
  return as_failure(parse_json_array(text, add, kReplyOptions), "array of ", prototype);
}

}  // namespace fanout::internal
