// What may be sent twice, and what may not.

#include <gmock/gmock.h>

#include "fanout/proxy/task.h"
#include "tests/client/simulation/http_protocol.h"
#include "tests/client/simulation/simulation.h"
#include "tests/client/simulation/writers.h"
#include "tests/loop/fixture.h"

namespace fanout::test {
namespace {

using namespace std::chrono_literals;
using Store = LoopTest;

TEST_F(Store, AReplicaThatPausesUndoesNoAcknowledgedPut) {
  GrpcProtocol grpc;
  HttpProtocol http;
  for (Protocol* protocol : std::initializer_list<Protocol*>{&grpc, &http}) {
    for (const bool connection_is_lost : {false, true}) {
      run([&] {
        Fleet fleet(*protocol, 3);
        Writers writers(*protocol, 4, 3s);
        const auto pages = async([&] { serve_pages(*protocol, {.length = 3s}); });
        sleep(500ms);
        fleet.set_fault(0, {Fault::Kind::kFrozen});
        sleep(200ms);
        if (connection_is_lost) fleet.sever(0);
        sleep(1300ms);
        fleet.set_fault(0, {});
        pages.wait();
        EXPECT_EQ(writers.writes_undone(fleet), 0);
        EXPECT_GT(fleet.puts_applied.size(), 50);
      });
    }
  }
}

TEST_F(Store, APutThatItsReplicaHasRefusedIsRetried) {
  run([] {
    GrpcProtocol protocol;
    Fleet fleet(protocol, 2);
    fleet.set_fault(0, {Fault::Kind::kFails});
    for (int id = 0; id < 4; ++id) EXPECT_TRUE(protocol.call({Protocol::kPut, id}).ok());
    EXPECT_THAT(fleet.puts_applied, ::testing::ElementsAre(0, 1, 2, 3));
    EXPECT_GT(fleet.attempts, 4);
  });
}

}  // namespace
}  // namespace fanout::test
