#include "fanout/client/bearer_token.h"

#include <gtest/gtest.h>

#include <string>

#include "tests/proxy/fixture.h"

namespace fanout::test {
namespace {

using namespace std::chrono_literals;

using TokenPacingTest = LoopTest;

TEST_F(TokenPacingTest, AnEndpointThatRefusesEveryTokenCostsOneInTenSeconds) {
  run([&] {
    int fetches = 0;
    const BearerToken token([&] { return AccessToken{std::to_string(++fetches)}; });
    for (; elapsed() < 60'000; sleep(10ms)) token.rejected(token());
    EXPECT_EQ(fetches, 1 + 3 + 5);

    sleep(10s);
    token.rejected(token());
    EXPECT_EQ(token().get("authorization"), "Bearer 10");
  });
}

TEST_F(TokenPacingTest, FetchesThatFailBackOffWhateverTheirCode) {
  for (const absl::Status& failure : {absl::UnavailableError("no"), absl::NotFoundError("no")}) {
    run([&] {
      int fetches = 0;
      const BearerToken token([&]() -> AccessToken {
        ++fetches;
        throw Error(failure);
      });
      for (; elapsed() < 4'000; sleep(10ms)) EXPECT_THROW(token(), Error);
      EXPECT_LE(fetches, 6);
    });
  }
}

}  // namespace
}  // namespace fanout::test
