// hits LOOPS KEYS: CPU for getting and reading a value that a cache has, on all loops at once.

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string>
#include <thread>
#include <vector>

#include "fanout/loop/loop.h"
#include "fanout/loop/metrics.h"
#include "fanout/proxy/cache.h"

namespace {

using Cache = fanout::Cache<std::string, std::string>;

constexpr int kHitsPerLoop = 5'000'000;

void ask(const Cache& cache, const std::vector<std::string>& keys) {
  std::size_t next = 0;
  for (int i = 0; i < kHitsPerLoop; ++i) {
    const std::string& key = keys[next];
    next = next + 1 == keys.size() ? 0 : next + 1;
    const fanout::Proxy<std::string> value = cache.get(key);
    if (*value != key) std::abort();
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const int loops = std::stoi(argv[1]);
  std::vector<std::string> keys(std::stoul(argv[2]));
  fanout::enable_metrics();
  const Cache cache({.ttl = std::chrono::hours(1)}, [](const std::string& key) { return key; });
  for (std::size_t i = 0; i < keys.size(); ++i) {
    keys[i] = *cache.get("product-" + std::to_string(i));
  }

  const std::clock_t start = std::clock();  // Of all threads, user and system.
  std::vector<std::jthread> threads(loops);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      fanout::Loop({.stall_warning = std::chrono::hours(1)}).run([&] { ask(cache, keys); });
    });
  }
  threads.clear();
  const double cpu_us = static_cast<double>(std::clock() - start) * 1e6 / CLOCKS_PER_SEC;
  std::printf("{\"cpu_us\": %f}\n", cpu_us / loops / kHitsPerLoop);
}
