#pragma once

#include <cstdint>
#include <string>

#include "benchmarks/calls/workload.h"

namespace bench {

// Ends the process unless `item` is what the server gives for /items/ID.
inline void check_item(const Item& item, std::uint32_t id) {
  if (item.number() != id || item.author().name() != "An Author" || item.tags_size() != 2 ||
      item.price() != 9.5) {
    fail("wrong reply to request " + std::to_string(id));
  }
}

inline std::string url_of(const Workload& workload) {
  return (workload.tls() ? "https://" : "http://") + workload.targets.front();
}

}  // namespace bench
