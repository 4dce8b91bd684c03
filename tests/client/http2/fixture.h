#pragma once

#include <google/protobuf/wrappers.pb.h>

#include <string>

#include "fanout/client/service.h"
#include "tests/client/http2/peer.h"
#include "tests/loop/fixture.h"

namespace fanout::test {

using Text = google::protobuf::BytesValue;
using Code = absl::StatusCode;

// These have side effects, so only what provably never ran is sent again.
inline constexpr Method<Text, Text> kEcho{"/test.Peer/Echo"};
inline constexpr Method<Text, Text, CallShape::kServerStream> kWatch{"/test.Peer/Watch"};
inline constexpr Method<Text, Text, CallShape::kBidiStream> kChat{"/test.Peer/Chat"};

inline Text text(const std::string& value) {
  Text result;
  result.set_value(value);
  return result;
}

// These wait for the call's end. The reply's text, or the error's.
inline std::string result_of(const Proxy<Text>& call) {
  return call.ok() ? call->value() : thrown_by([&] { call.wait(); });
}

inline testing::AssertionResult ends_with(const absl::Status& status, Code code,
                                          const std::string& part = "") {
  if (status.code() != code) return testing::AssertionFailure() << "it ended with " << status;
  return contains(std::string(status.message()), part);
}

inline bool maybe_executed(const Proxy<Text>& call) {
  try {
    call.wait();
  } catch (const Error& error) {
    return error.maybe_executed();
  }
  return true;
}

}  // namespace fanout::test
