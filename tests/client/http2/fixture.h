#pragma once

#include <google/protobuf/wrappers.pb.h>

#include <functional>
#include <optional>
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

// A service whose one replica is a scripted peer, in virtual time.
class ScriptedPeerTest : public LoopTest {
 protected:
  // Runs `script` with service_ made of `options`.
  void with_service(const ServiceOptions& options, const std::function<void()>& script) {
    run([&] {
      service_.emplace(peer_->target(), options);
      script();
      service_.reset();
    });
  }

  Proxy<Text> start(const std::string& value, const CallOptions& options = {}) const {
    return service_->with(options).async(kEcho, text(value));
  }

  PeerConnection& connect(const Settings& values = {}) {
    const auto connected = service_->connect();
    PeerConnection& connection = peer_->accept(values);
    connected.wait();
    return connection;
  }

  std::optional<Peer> peer_{std::in_place};
  std::optional<Service> service_;
};

}  // namespace fanout::test
