#pragma once

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <thread>

namespace bench {

// The C and C++ libraries skip atomic instructions until a process has had a second thread, as
// every server has.
inline void become_threaded() {
  std::thread([] {}).join();
}

// Calls `batch`, which does `operations` and returns how many gave the right result: once to warm
// up, then for a third of a second. Prints the CPU time of one operation as JSON.
template <class Batch>
void measure(long operations, Batch batch) {
  const auto run = [&] {
    if (batch() != operations) std::abort();
  };
  run();
  const std::clock_t start = std::clock();
  long done = 0;
  for (; std::clock() - start < CLOCKS_PER_SEC / 3; done += operations) run();
  const double microseconds = 1e6 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  std::printf("{\"cpu_us\": %g}\n", microseconds / static_cast<double>(done));
}

}  // namespace bench
