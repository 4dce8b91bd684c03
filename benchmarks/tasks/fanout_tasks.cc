// fanout_tasks WORKLOAD COUNT: measures one row of ./run, and prints the figures as JSON.

#include <cstdio>
#include <fstream>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "benchmarks/tasks/meter.h"
#include "fanout/loop/event.h"
#include "fanout/loop/loop.h"
#include "fanout/proxy/as_completed.h"
#include "fanout/proxy/combinators.h"
#include "fanout/proxy/promise.h"
#include "fanout/proxy/task.h"

namespace {

using fanout::Promise;
using fanout::Proxy;

long start_and_finish(long count) {
  long sum = 0;
  for (long i = 0; i < count; ++i) sum += *fanout::async([] { return 1; });
  return sum;
}

long suspend_once(long count) {
  static std::vector<fanout::Task<int>> tasks;
  const Promise<int> gate;
  const Proxy<int> value = gate.proxy();
  for (long i = 0; i < count; ++i) tasks.push_back(fanout::async([&] { return *value; }));
  gate.set_value(1);
  long sum = 0;
  for (const auto& task : tasks) sum += *task;
  tasks.clear();
  return sum;
}

// Proxies that are pending until they have been combined.
struct Inputs {
  explicit Inputs(long count) : promises(static_cast<std::size_t>(count)) {
    for (const auto& promise : promises) proxies.push_back(promise.proxy());
  }

  void settle() const {
    for (const auto& promise : promises) promise.set_value(1);
  }

  std::vector<Promise<int>> promises;
  std::vector<Proxy<int>> proxies;
};

long all(long count) {
  const Inputs inputs(count);
  const auto values = fanout::all(inputs.proxies);
  inputs.settle();
  return std::accumulate(values->begin(), values->end(), 0L);
}

long any(long count) {
  const Inputs inputs(count);
  const auto first = fanout::any(inputs.proxies);
  inputs.promises.back().set_value(1);
  return *first * count;
}

long as_completed(long count) {
  const Inputs inputs(count);
  auto completions = fanout::as_completed(inputs.proxies);
  inputs.settle();
  long sum = 0;
  for (const auto& completed : completions) sum += *completed;
  return sum;
}

long then_chain(long count) {
  const Promise<long> first;
  Proxy<long> last = first.proxy();
  for (long i = 0; i < count; ++i) last = last.then([](long value) { return value + 1; });
  first.set_value(0);
  return *last;
}

// Page tables count too.
long resident_kib() {
  std::ifstream status("/proc/self/status");
  long sum = 0;
  for (std::string word; status >> word;) {
    if ((word == "VmRSS:" || word == "VmPTE:") && status >> word) sum += std::stol(word);
  }
  return sum;
}

void measure_memory(long count) {
  const long before = resident_kib();
  const std::clock_t start = std::clock();
  fanout::Event gate;
  std::vector<fanout::Task<void>> tasks;
  for (long i = 0; i < count; ++i) tasks.push_back(fanout::async([&] { gate.wait(); }));
  const auto each = [&](long total) { return static_cast<double>(total) / count; };
  std::printf("{\"cpu_us\": %g, \"KiB_each\": %g}\n",
              each(std::clock() - start) * 1e6 / CLOCKS_PER_SEC, each(resident_kib() - before));
  gate.set();
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  const std::string workload = argv[1];
  const long count = std::stol(argv[2]);
  const std::map<std::string, long (*)(long)> batches = {
      {"start", start_and_finish},    {"suspend", suspend_once}, {"all", all}, {"any", any},
      {"as_completed", as_completed}, {"then", then_chain}};
  bench::become_threaded();
  // Stalls are still timed, but a batch is meant to be one.
  fanout::Loop({.stall_warning = std::chrono::minutes(1)}).run([&] {
    if (workload == "memory") return measure_memory(count);
    bench::measure(count, [&, batch = batches.at(workload)] { return batch(count); });
  });
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
