#include "fanout/client/interceptor.h"

#include <memory>
#include <stdexcept>

#include "tests/client/policies/fixture.h"

namespace fanout::test {
namespace {

using Interceptors = LoopTest;

struct Counting : Interceptor {
  void after(const CallSummary& /*call*/) override { ++calls; }
  int calls = 0;
};

struct Throwing : Interceptor {
  void after(const CallSummary& /*call*/) override { throw std::runtime_error("disk full"); }
};

TEST_F(Interceptors, WhatAfterThrowsIsLoggedAndHarmsNothing) {
  run([&] {
    const auto counting = std::make_shared<Counting>();
    FakeService fake({.interceptors = {counting, std::make_shared<Throwing>()}});
    fake.on(kGet, echo_after(1ms));
    EXPECT_TRUE(fake.async(kGet).ok());
    EXPECT_EQ(counting->calls, 1);
    EXPECT_TRUE(contains(take_diagnostic().message, "disk full"));
  });
}

}  // namespace
}  // namespace fanout::test
