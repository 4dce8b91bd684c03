#include <gtest/gtest.h>
#include <sched.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <string>
#include <thread>

#include "fanout/web/internal/server/cpu_count.h"
#include "tests/web/support/http.h"

namespace fanout::web {
namespace {

TEST(Threads, ZeroFollowsTheAffinity) {
  std::atomic<int> loops = 0;
  std::thread([&] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    test::HttpServer server({.threads = 0});
    server.on_start([&] {
      ++loops;
      server.shutdown(std::chrono::hours(1));
    });
    server.run();
  }).join();
  EXPECT_EQ(loops, 1);
}

std::optional<double> quota_with(const std::string& groups,
                                 const std::map<std::string, std::string>& files) {
  const std::filesystem::path root = ::testing::TempDir() + "/root";
  const auto write = [&](const std::string& path, const std::string& text) {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text << '\n';
  };
  std::filesystem::remove_all(root);
  write("proc/self/cgroup", groups);
  for (const auto& [path, text] : files) write("sys/fs/cgroup/" + path, text);
  return internal::cpu_quota(root);
}

TEST(Threads, TheQuotaIsTheLowestOfTheGroupAndItsParents) {
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "150000 100000"}}), 1.5);
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "max 100000"}}), std::nullopt);
  EXPECT_EQ(quota_with("0::/pod/app/x", {{"pod/cpu.max", "200000 100000"},
                                         {"pod/app/cpu.max", "400000 100000"},
                                         {"pod/app/x/cpu.max", "max 100000"}}),
            2);
  EXPECT_EQ(quota_with("", {}), std::nullopt);
}

TEST(Threads, TheQuotaIsAlsoReadFromTheFirstVersionOfControlGroups) {
  const std::string groups = "5:memory:/docker/a\n4:cpu,cpuacct:/docker/a";
  EXPECT_EQ(quota_with(groups, {{"cpu,cpuacct/cpu.cfs_quota_us", "50000"},
                                {"cpu,cpuacct/cpu.cfs_period_us", "100000"}}),
            0.5);
  EXPECT_EQ(quota_with(groups, {{"cpu,cpuacct/cpu.cfs_quota_us", "-1"},
                                {"cpu,cpuacct/cpu.cfs_period_us", "100000"}}),
            std::nullopt);
}

}  // namespace
}  // namespace fanout::web
