#pragma once

#include <google/protobuf/message.h>
#include <google/protobuf/util/json_util.h>

#include <stdexcept>
#include <string>

#include "fanout/web/page.h"

namespace fanout::web {

// A message in Protocol Buffers' JSON mapping. Fields that are zero or empty are written too, so
// that scripts need not guess at them. A named proxy of a message converts, and waits.
inline std::string to_json(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
#if GOOGLE_PROTOBUF_VERSION >= 5026000
  options.always_print_fields_with_no_presence = true;
#else
  options.always_print_primitive_fields = true;
#endif
  std::string json;
  const auto status = google::protobuf::util::MessageToJsonString(message, &json, options);
  if (!status.ok()) {
    throw std::runtime_error("cannot write " + std::string(message.GetTypeName()) +
                             " as JSON: " + status.ToString());
  }
  return json;
}

// Answers with a message, as application/json.
inline void send_json(Page& page, const google::protobuf::Message& message) {
  page.body("application/json", to_json(message));
}

}  // namespace fanout::web
