#pragma once

#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "fanout/client/service.h"
#include "fanout/loop/scope.h"
#include "tests/client/server/test_server.h"
#include "tests/client/transports.h"
#include "tests/loop/fixture.h"

namespace fanout::test {

using namespace std::chrono_literals;
using Code = absl::StatusCode;
using Strings = std::vector<std::string>;
namespace rpc = probe::probe_rpc;

enum class Caller : std::uint8_t { kCoroutine, kThread };

struct Setting {
  Transport transport;
  Caller caller;
};

inline void PrintTo(const Setting& setting, std::ostream* out) {
  *out << (setting.transport == Transport::kNative ? "Native" : "Grpc")
       << (setting.caller == Caller::kCoroutine ? "Coroutine" : "Thread");
}

#ifdef FANOUT_TSAN  // TSan cannot see the locks inside the system's grpc++.
inline constexpr std::array kTransports = {Transport::kNative};
#else
inline constexpr std::array kTransports = {Transport::kNative, Transport::kGrpc};
#endif

// Each transport with each of `callers`.
inline auto settings(const std::vector<Caller>& callers) {
  std::vector<Setting> all;
  for (const Caller caller : callers) {
    for (const Transport transport : kTransports) all.push_back({transport, caller});
  }
  return ::testing::ValuesIn(all);
}

// A server, and a client of it by the transport under test.
class ClientTest : public LoopTest, public ::testing::WithParamInterface<Setting> {
 public:
  static bool native() { return GetParam().transport == Transport::kNative; }

  // Runs `body` as the caller under test, in real time.
  static void run(const std::function<void()>& body) {
    GetParam().caller == Caller::kCoroutine ? Loop().run(body) : body();
  }

  Service client(ServiceOptions options = {}) const {
    return make_service(GetParam().transport, server.target(), std::move(options));
  }

  TestServer server;
  const Service service = client();
};

#define FOR_EACH_TRANSPORT(Suite, ...) \
  INSTANTIATE_TEST_SUITE_P(, Suite, settings({__VA_ARGS__}), ::testing::PrintToStringParamName())

// The Error that `body` must throw.
inline Error error_of(const std::function<void()>& body) {
  try {
    body();
  } catch (const Error& error) {
    return error;
  }
  return Error(absl::UnknownError("nothing was thrown"));
}

template <class T>
Error error_of(const Proxy<T>& proxy) {
  return error_of([&] { proxy.wait(); });
}

// Whether `error` has `code`, and each of `parts` in its text.
inline ::testing::AssertionResult is(const Error& error, Code code, const Strings& parts = {}) {
  if (error.status().code() != code) {
    return ::testing::AssertionFailure() << error.what() << " is not " << code;
  }
  for (const std::string& part : parts) {
    if (auto result = contains(error.what(), part); !result) return result;
  }
  return ::testing::AssertionSuccess();
}

template <class T>
::testing::AssertionResult fails(const Proxy<T>& proxy, Code code, const Strings& parts = {}) {
  return is(error_of(proxy), code, parts);
}

template <class T>
::testing::AssertionResult succeeds(const Proxy<T>& proxy) {
  return proxy.ok() ? ::testing::AssertionSuccess()
                    : ::testing::AssertionFailure() << error_of(proxy).what();
}

// The fields of a probe::Request, by name.
struct Ask {
  std::string id = {};
  std::string gate = {};
  Code code = Code::kOk;
  std::string message = {};
  int reply_bytes = 0;
  int count = 0;
  std::size_t request_bytes = 0;
  int failures = 0;
  std::string details = {};
  Metadata headers = {};
  Metadata trailers = {};
  bool compress_reply = false;
};

inline probe::Request ask(const Ask& fields) {
  probe::Request request;
  request.set_id(fields.id);
  request.set_gate(fields.gate);
  request.set_code(static_cast<int>(fields.code));
  request.set_message(fields.message);
  request.set_reply_bytes(fields.reply_bytes);
  request.set_count(fields.count);
  request.mutable_payload()->resize(fields.request_bytes, 'y');
  request.set_failures(fields.failures);
  request.set_details(fields.details);
  const auto copy = [](const Metadata& from, auto* to) {
    for (const auto& [key, value] : from) {
      probe::Entry& entry = *to->Add();
      entry.set_key(key);
      entry.set_value(value);
    }
  };
  copy(fields.headers, request.mutable_headers());
  copy(fields.trailers, request.mutable_trailers());
  request.set_compress_reply(fields.compress_reply);
  return request;
}

}  // namespace fanout::test
