#pragma once

#include <cstdint>
#include <vector>

#include "tests/client/simulation/fleet.h"

// Pages against a Fleet, and seeded runs of them under random faults. All of it must run on a loop
// in virtual time.
namespace fanout::test {

// Visitors who come at a steady rate, however the earlier ones fare.
struct Traffic {
  double pages_per_second = 50;
  Duration length = std::chrono::seconds(30);
  int write_every = 0;                       // Every so many pages also make a write.
  std::vector<int> reads = {0, 1, 2, 3, 4};  // The methods of each page, in order.
  int keys = 0;  // If any, the pages take turns among so many, and give theirs to each read.
};

struct PageResult {
  TimePoint began;
  Duration took{};
  int calls = 0;
  bool failed = false;
  bool wrote = false;
  bool write_succeeded = false;
  bool write_maybe_executed = false;

  bool spoiled() const { return failed || took > std::chrono::seconds(2); }
};

// Each page makes its reads together, within a deadline of 30 s. The id of its write is its index
// in the result, and that of a read is its place in the page. Returns when all have ended.
std::vector<PageResult> serve_pages(Protocol& protocol, const Traffic& traffic);

// In per cent.
double spoiled_share(const std::vector<PageResult>& pages);

// The seed decides the size of the fleet, the traffic, the balancer and the faults. Each adds a
// test failure for every rule that is broken.
void simulate_faults(Protocol& protocol, std::uint64_t seed);
void simulate_healthy_fleet(Protocol& protocol, std::uint64_t seed);

// Here the seed also decides the page: its count of reads, their methods, and whether it has a key.
// Beside the pages, writers put ever newer values into a store.
void simulate_faults_with_any_page(Protocol& protocol, std::uint64_t seed);

}  // namespace fanout::test
