#pragma once

#include <absl/status/status.h>

#include <cstddef>
#include <string>
#include <string_view>

#include "fanout/client/internal/wire/attempt.h"
#include "fanout/loop/metadata.h"
#include "fanout/net/message.h"
#include "fanout/proxy/internal/tracing/recorder.h"

namespace fanout::internal {

// A protocol's rule for metadata: what completes "metadata key "a" ...", or null if it may be sent.
using MetadataRule = const char* (*)(const std::string& key, const std::string& value);

// Whether a client may send `metadata`. An error names the key, and never shows a value.
absl::Status check_request_metadata(const Metadata& metadata, std::size_t max_metadata_bytes,
                                    MetadataRule problem_with);

// Calls `add(key, value, is_unique)` for each entry that an attempt sends, but its credentials. A
// call whose span is exported has a traceparent of its own, which is valid only during that call.
template <class Add>
void for_each_entry(const CallHead& head, Add add) {
  constexpr std::string_view kTraceparent = "traceparent";
  const bool is_exported =
      head.span != nullptr && head.forwards_trace && head.span->recorder->is_exported();
  if (head.metadata) {
    for (const auto& [key, value] : *head.metadata) {
      if (!is_exported || key != kTraceparent) add(key, value, false);
    }
  }
  if (!is_exported) return;
  const auto text = format_traceparent(head.span->recorder->traceparent_of(head.span->index));
  add(kTraceparent, {text.data(), text.size()}, true);
}

}  // namespace fanout::internal
