#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>
#include <google/protobuf/message.h>

#include <cstddef>
#include <string_view>

namespace fanout::internal {

struct JsonParseOptions {
  // Also skips names that an enum does not have.
  bool ignore_unknown_fields = false;

  // The result may take this much memory, or 16 times the size of the text if that is more.
  std::size_t max_memory_bytes = std::size_t{64} << 20;
};

// Clears `message` and fills it from `text`, in linear time, by Protocol Buffers' JSON mapping and
// the rules of docs/json.md. It never throws.
//
// INVALID_ARGUMENT names the problem, the field and the byte. Of the text it quotes only the name
// of an unknown field. RESOURCE_EXHAUSTED means that the result would take too much memory.
absl::Status parse_json(std::string_view text, google::protobuf::Message& message,
                        const JsonParseOptions& options = {});

// The same for an array, or `null` for an empty one. `add` gives an empty message for each element,
// which need only stay in place until the next is added.
absl::Status parse_json_array(std::string_view text,
                              absl::FunctionRef<google::protobuf::Message&()> add,
                              const JsonParseOptions& options = {});

}  // namespace fanout::internal
