#include "fanout/client/deduplicate.h"

#include <memory>

#include "tests/loop/fixture.h"

namespace fanout::test {
namespace {

// The frame of a function that uses co_await is on the heap too.
TEST(DeduplicateTest, IsRefusedOffTheStack) {
  EXPECT_TRUE(throws("on the stack", [] { (void)std::make_unique<Deduplicate>(); }));
}

}  // namespace
}  // namespace fanout::test
