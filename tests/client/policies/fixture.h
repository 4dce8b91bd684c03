#pragma once

#include <gmock/gmock.h>
#include <google/protobuf/wrappers.pb.h>

#include <vector>

#include "fanout/client/testing/fake_service.h"
#include "fanout/loop/scope.h"
#include "tests/loop/fixture.h"

namespace fanout::test {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using testing::FakeCall;
using testing::FakeService;
using Code = absl::StatusCode;
using Number = google::protobuf::Int64Value;

inline constexpr Method<Number, Number> kPut{"/test.Store/Put"};
inline constexpr auto kGet = Method<Number, Number>("/test.Store/Get").no_side_effects();

inline Number number(std::int64_t value) {
  Number message;
  message.set_value(value);
  return message;
}

[[noreturn]] inline void unavailable() { throw Error(absl::UnavailableError("down")); }

// A handler that repeats its request after `delay`.
inline auto echo_after(Duration delay) {
  return [delay](const Number& request) {
    sleep(delay);
    return request;
  };
}

// When each attempt arrived, in milliseconds after the first.
inline std::vector<double> arrivals(const FakeService& fake) {
  const auto calls = fake.calls();
  std::vector<double> times;
  times.reserve(calls.size());
  for (const auto& call : calls) times.push_back((call.started - calls[0].started) / 1.0ms);
  return times;
}

// How many attempts each replica has had, after the first `skipped`.
inline std::vector<int> shares(const FakeService& fake, int replicas, std::size_t skipped = 0) {
  std::vector<int> counts(replicas);
  const auto calls = fake.calls();
  for (std::size_t i = skipped; i < calls.size(); ++i) ++counts[calls[i].replica];
  return counts;
}

// Makes `count` calls in turn, and returns how many failed.
template <class M>
int failures_of(int count, const Service& service, const M& method) {
  int failures = 0;
  for (int i = 0; i < count; ++i) failures += service.async(method).ok() ? 0 : 1;
  return failures;
}

}  // namespace fanout::test
