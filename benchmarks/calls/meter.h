#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "benchmarks/calls/workload.h"

namespace bench {

// One of the pages in flight, fetched again and again. Used by one thread at a time.
class Lane {
 public:
  using Clock = std::chrono::steady_clock;

  Lane(std::uint32_t first_id, Clock::time_point end) : id_(first_id), end_(end) {}

  // Ends the page in progress, if any. Returns whether to start another.
  bool next_page();

  // For a request. Never 0, and unlike the ids that other lanes are using.
  std::uint32_t next_id() { return id_ += 2; }

  const std::vector<float>& latencies_us() const { return latencies_us_; }

 private:
  std::uint32_t id_;
  Clock::time_point end_;
  Clock::time_point page_start_;
  std::vector<float> latencies_us_;
};

// Fetches pages on all the lanes at once until each says to stop.
using Client = std::function<void(std::span<Lane>)>;

// Runs the client to warm up and again to measure, then prints the figures as JSON. With
// Workload::threads it is called on many threads, with one lane each.
void measure(const Workload& workload, const Client& client);

}  // namespace bench
