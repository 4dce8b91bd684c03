#pragma once

#include <cstdio>
#include <cstdlib>
#include <source_location>

namespace fanout::test {

// Aborts unless the property holds, so that libFuzzer keeps the input.
inline void require(bool holds, std::source_location place = std::source_location::current()) {
  if (holds) return;
  std::fprintf(stderr, "%s:%u: the property does not hold\n", place.file_name(), place.line());
  std::abort();
}

}  // namespace fanout::test
