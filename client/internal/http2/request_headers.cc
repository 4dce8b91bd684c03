#include "fanout/client/internal/http2/request_headers.h"

#include <span>

namespace fanout::internal {

std::string_view RequestHeaders::encode() {
  encoder_.begin_block();
  for (const Entry& entry : std::span(entries_).first(count_)) {
    if (entry.constant != nullptr) {
      encoder_.add(*entry.constant);
    } else if (entry.indexing == Indexing::kAllowed) {
      encoder_.add(entry.name, entry.value);
    } else {
      encoder_.add_never_indexed(entry.name, entry.value);
    }
  }
  return encoder_.block();
}

}  // namespace fanout::internal
