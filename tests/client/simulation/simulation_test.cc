// Seeded runs of pages against fleets of 2 to 200 replicas. To try more seeds than these, set
// SIMULATION_SEEDS to a range such as 100-400.

#include "tests/client/simulation/simulation.h"

#include <cstdio>
#include <cstdlib>
#include <string>

#include "tests/client/simulation/http_protocol.h"
#include "tests/loop/fixture.h"

namespace fanout::test {
namespace {

class Simulation : public LoopTest, public testing::WithParamInterface<std::string> {
 protected:
  void for_each_seed(void (*simulate)(Protocol&, std::uint64_t)) {
    unsigned first = 0;
    unsigned last = GetParam() == "Http" ? 3 : 11;  // The policies are the same code.
    if (const char* range = std::getenv("SIMULATION_SEEDS")) {
      ASSERT_EQ(std::sscanf(range, "%u-%u", &first, &last), 2);
    }
    for (std::uint64_t seed = first; seed <= last; ++seed) {
      run([&] {
        GrpcProtocol grpc;
        HttpProtocol http;
        simulate(GetParam() == "Http" ? static_cast<Protocol&>(http) : grpc, seed);
      });
    }
  }
};

TEST_P(Simulation, RandomFaultsSpoilFewPagesRepeatNoWriteAndAddLittleLoad) {
  for_each_seed(simulate_faults);
}

TEST_P(Simulation, ThatHoldsForAnyPageAndNoAcknowledgedWriteIsUndone) {
  for_each_seed(simulate_faults_with_any_page);
}

TEST_P(Simulation, AHealthyFleetHasNobodyEjectedHoweverSlow) {
  for_each_seed(simulate_healthy_fleet);
}

INSTANTIATE_TEST_SUITE_P(Protocols, Simulation, testing::Values("Grpc", "Http"),
                         [](const auto& protocol) { return protocol.param; });

}  // namespace
}  // namespace fanout::test
