#pragma once

#include "fanout/fanout.h"
#include "fanout/web/testing/fetch.h"
#include "tests/client/policies/fixture.h"

namespace fanout::test {

using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;
using web::Page;
using web::Request;
using web::testing::fetch;

// Each of these answers after as many milliseconds as its request says.
inline constexpr auto kA = Method<Number, Number>("/test.Store/A").no_side_effects();
inline constexpr auto kB = Method<Number, Number>("/test.Store/B").no_side_effects();
inline constexpr auto kC = Method<Number, Number>("/test.Store/C").no_side_effects();

inline FakeService slow_store(ServiceOptions options = {}, std::size_t replicas = 1) {
  FakeService store(std::move(options), replicas);
  for (const auto& method : {kA, kB, kC, kPut}) {
    store.on(method, [](const Number& request) {
      sleep(request.value() * 1ms);
      return request;
    });
  }
  return store;
}

}  // namespace fanout::test
