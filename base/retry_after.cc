#include "fanout/base/retry_after.h"

#include <absl/strings/cord.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/string_view.h>

#include <cstdint>
#include <string>

namespace fanout::internal {
namespace {

constexpr absl::string_view kPayload = "fanout/retry-after-ns";

}  // namespace

void set_retry_after(absl::Status& status, std::chrono::nanoseconds pause) {
  // By way of a view: clang and g++ give Cord's constructor from a string different symbols.
  const std::string count = absl::StrCat(pause.count());
  status.SetPayload(kPayload, absl::Cord(absl::string_view(count)));
}

std::optional<std::chrono::nanoseconds> retry_after(const absl::Status& status) {
  const auto payload = status.GetPayload(kPayload);
  std::int64_t count = 0;
  if (!payload || !absl::SimpleAtoi(std::string(*payload), &count)) return std::nullopt;
  return std::chrono::nanoseconds(count);
}

}  // namespace fanout::internal
