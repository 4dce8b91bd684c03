#pragma once

#include <cstdint>

#include "fanout/json/reader.h"

namespace fanout::internal {

// In seconds: the years 1 to 9999, and 10,000 years.
inline constexpr std::int64_t kFirstTimestamp = -62'135'596'800;
inline constexpr std::int64_t kLastTimestamp = 253'402'300'799;
inline constexpr std::int64_t kLongestDuration = 315'576'000'000;

// The fields of a Timestamp or a Duration. Digits beyond nanoseconds are dropped.
struct SecondsAndNanos {
  std::int64_t seconds;
  std::int32_t nanos;
};

// Reads a time of RFC 3339. It also takes what Java, Jira and PostgreSQL write: no seconds, a space
// for the T, and a zone such as +0100 or +01.
SecondsAndNanos read_timestamp(JsonReader& reader);

// Reads a string such as "-1.5s".
SecondsAndNanos read_duration(JsonReader& reader);

}  // namespace fanout::internal
