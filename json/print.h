#pragma once

#include <google/protobuf/message.h>

#include <string>

namespace fanout::internal {

struct JsonPrintOptions {
  // Also prints the fields that are zero or empty, except messages and the members of a oneof.
  bool print_defaults = false;

  // Whether that goes for an enum whose zero is named like STATE_UNSPECIFIED, and so means "not
  // set".
  bool print_unspecified = true;
};

// Appends `message` in Protocol Buffers' JSON mapping. It reads the message by reflection, where
// that library's printer serialises it and parses it again. Throws std::runtime_error for what the
// mapping cannot hold, such as a Timestamp out of range or an Any of an unknown type.
void print_json(std::string& out, const google::protobuf::Message& message,
                const JsonPrintOptions& options = {});

}  // namespace fanout::internal
