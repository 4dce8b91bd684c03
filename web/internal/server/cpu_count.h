#pragma once

#include <filesystem>
#include <optional>

namespace fanout::web::internal {

// How many threads of this process can run at once, given its affinity and its container's quota.
unsigned usable_cores();

// The lowest CPU quota of this process's control groups, in cores. `root` is for tests.
std::optional<double> cpu_quota(const std::filesystem::path& root = "/");

}  // namespace fanout::web::internal
