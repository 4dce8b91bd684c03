#include "benchmarks/calls/meter.h"

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <fstream>
#include <string>
#include <thread>

namespace bench {
namespace {

using Seconds = std::chrono::duration<double>;

std::vector<Lane> run(const Workload& workload, const Client& client, Seconds length) {
  const auto end = Lane::Clock::now() + std::chrono::ceil<Lane::Clock::duration>(length);
  std::vector<Lane> lanes;
  for (std::uint32_t i = 0; std::ssize(lanes) < workload.pages; ++i) {
    lanes.emplace_back((i << 16) + 1, end);
  }
  if (workload.threads) {
    std::vector<std::jthread> threads;
    for (Lane& lane : lanes) threads.emplace_back(std::cref(client), std::span(&lane, 1));
  } else {
    client(lanes);
  }
  return lanes;
}

// getrusage would count the memory of whichever process started this one.
double peak_memory_mb() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  double kilobytes = 0;
  status >> kilobytes;
  return kilobytes / 1024;
}

}  // namespace

bool Lane::next_page() {
  const auto now = Clock::now();
  const bool first = page_start_ == Clock::time_point();
  if (!first) {
    latencies_us_.push_back(std::chrono::duration<float, std::micro>(now - page_start_).count());
  }
  page_start_ = now;
  return first || now < end_;
}

void measure(const Workload& workload, const Client& client) {
  if (workload.targets.empty()) fail("--targets is missing");
  run(workload, client, Seconds(workload.seconds / 3));
  const auto start = Lane::Clock::now();
  const std::clock_t cpu_start = std::clock();  // Of all threads, user and system.
  const std::vector<Lane> lanes = run(workload, client, Seconds(workload.seconds));
  const double cpu_us = static_cast<double>(std::clock() - cpu_start) * 1e6 / CLOCKS_PER_SEC;
  const Seconds elapsed = Lane::Clock::now() - start;
  const double memory = peak_memory_mb();

  std::vector<float> pages;
  for (const Lane& lane : lanes) {
    pages.insert(pages.end(), lane.latencies_us().begin(), lane.latencies_us().end());
  }
  std::ranges::sort(pages);
  const double operations =
      static_cast<double>(pages.size()) * workload.calls * std::max(workload.messages, 1);
  std::printf(R"({"cpu_us": %f, "per_second": %f, "page_p50_us": %f, "page_p99_us": %f, )"
              R"("memory_mb": %f})"
              "\n",
              cpu_us / operations, operations / elapsed.count(), pages[pages.size() / 2],
              pages[pages.size() * 99 / 100], memory);
}

}  // namespace bench
