#pragma once

#include <absl/status/status.h>
#include <google/protobuf/message.h>

#include <string_view>

namespace fanout::internal {

struct JsonParseOptions {
  // Also skips names that an enum does not have.
  bool ignore_unknown_fields = false;
};

// Clears `message` and fills it from `text`, by Protocol Buffers' JSON mapping, in linear time.
// INVALID_ARGUMENT names the problem, the field and the byte. Of the text it quotes only the name
// of an unknown field.
absl::Status parse_json(std::string_view text, google::protobuf::Message& message,
                        const JsonParseOptions& options = {});

}  // namespace fanout::internal
