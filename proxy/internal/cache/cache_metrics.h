#pragma once

#include "fanout/loop/internal/series.h"

namespace fanout::internal::cache {

inline constexpr Metric kLookups{Metric::Type::kCounter, "fanout_cache_lookups_total",
                                 "Lookups in a cache, by result: hit, stale or miss."};
inline constexpr Metric kFills{Metric::Type::kCounter, "fanout_cache_fills_total",
                               "Fills of a cache that have ended, by result: ok or failed."};
inline constexpr Metric kEvictions{Metric::Type::kCounter, "fanout_cache_evictions_total",
                                   "Values that a cache dropped to stay within max_entries."};
inline constexpr Metric kEntries{Metric::Type::kGauge, "fanout_cache_entries",
                                 "Values in a cache."};

inline void count(Series& series) {
  if (counts_metrics()) series.add();
}

}  // namespace fanout::internal::cache
