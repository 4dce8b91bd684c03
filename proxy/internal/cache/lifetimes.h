#pragma once

#include <absl/status/status.h>

#include "fanout/loop/clock.h"
#include "fanout/proxy/internal/cache/cache_store.h"

// How long a cache keeps what a fill has given.
namespace fanout::internal::cache {

Expiry expiry_of_value(const CacheOptions& options, TimePoint time);

// No fill of the key starts while a failure is fresh, and it counts towards the next one's backoff
// while it is usable. `in_a_row` includes this one. `has_value` says whether askers have a stale
// value meanwhile.
Expiry expiry_of_failure(const absl::Status& failure, int in_a_row, bool has_value, TimePoint time);

}  // namespace fanout::internal::cache
