#include "fanout/web/internal/server/cpu_count.h"

#include <sched.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <string>
#include <thread>

namespace fanout::web::internal {
namespace {

// Version 2 has "QUOTA PERIOD" in one file, and version 1 a file for each. No quota is "max" or -1.
std::optional<double> quota_in(const std::filesystem::path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

}  // namespace

std::optional<double> cpu_quota(const std::filesystem::path& root) {
  std::optional<double> lowest;
  std::ifstream groups(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;  // Empty in version 2.
  std::string path;
  while (std::getline(groups, id, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, path)) {
    // A container may see its own group at the top, and a group's parents limit it too.
    std::filesystem::path group = root / "sys/fs/cgroup" / controllers;
    for (const std::filesystem::path& name : std::filesystem::path(path)) {
      group /= name.relative_path();
      if (const auto quota = quota_in(group); quota && (!lowest || quota < lowest)) lowest = quota;
    }
  }
  return lowest;
}

unsigned usable_cores() {
  cpu_set_t allowed;
  double cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                     ? CPU_COUNT(&allowed)
                     : static_cast<int>(std::thread::hardware_concurrency());
  cores = std::min(cores, cpu_quota().value_or(cores));
  return std::max(1U, static_cast<unsigned>(std::ceil(cores)));
}

}  // namespace fanout::web::internal
