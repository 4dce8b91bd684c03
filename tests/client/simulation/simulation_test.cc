// Seeded runs of pages against fleets of 2 to 200 replicas. To try more seeds than these, set
// SIMULATION_SEEDS to a range such as 100-400.

#include "tests/client/simulation/simulation.h"

#include <cstdio>
#include <cstdlib>

#include "tests/loop/fixture.h"

namespace fanout::test {
namespace {

class Simulation : public LoopTest {
 protected:
  void for_each_seed(void (*simulate)(Protocol&, std::uint64_t)) {
    unsigned first = 0;
    unsigned last = 11;
    if (const char* range = std::getenv("SIMULATION_SEEDS")) {
      ASSERT_EQ(std::sscanf(range, "%u-%u", &first, &last), 2);
    }
    for (std::uint64_t seed = first; seed <= last; ++seed) {
      run([&] {
        GrpcProtocol protocol;
        simulate(protocol, seed);
      });
    }
  }
};

TEST_F(Simulation, RandomFaultsSpoilFewPagesRepeatNoWriteAndAddLittleLoad) {
  for_each_seed(simulate_faults);
}

TEST_F(Simulation, AHealthyFleetHasNobodyEjectedHoweverSlow) {
  for_each_seed(simulate_healthy_fleet);
}

}  // namespace
}  // namespace fanout::test
