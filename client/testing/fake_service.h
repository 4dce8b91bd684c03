#pragma once

#include <absl/status/status.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "fanout/base/handler_shapes.h"
#include "fanout/client/service.h"
#include "fanout/client/testing/fake_call.h"
#include "fanout/loop/loop.h"

namespace fanout::testing {

// A Service with no network, for unit tests. Handlers are coroutines on the caller's loop: one
// delays its reply with fanout::sleep, which virtual time skips, and fails by throwing Error. It is
// cancelled when its call is. Deadlines, retries and the other policies are the real ones.
//
//   FakeService fake;
//   fake.on(get_score, [](const ScoreRequest& request) { sleep(20ms); return Score(); });
//   render_page(fake);
//   EXPECT_EQ(fake.requests(get_score).size(), 1);
//
// A method without a handler is UNIMPLEMENTED. Thread-safe.
class FakeService : public Service {
 public:
  // It has as many `replicas`, which share the handlers: see FakeCall::replica.
  explicit FakeService(ServiceOptions options = {}, std::size_t replicas = 1);

  // Sets the handler of `method`. By its shape, that is one of the following, each of which may
  // take a FakeCall& as a further, last argument.
  //
  //   unary          Reply(const Request&)
  //   server stream  void(const Request&, FakeStream<Request, Reply>&)
  //   client stream  Reply(FakeStream<Request, Reply>&)
  //   bidirectional  void(FakeStream<Request, Reply>&)
  template <class M, class Handler>
  void on(const M& method, Handler handler) {
    set_handler(method.path(), [handler = std::move(handler)](FakeCall& call) mutable {
      FakeStream<typename M::Request, typename M::Reply> stream(call);
      internal::run_rpc_handler<M>(handler, stream, call);
    });
  }

  // Has `method` fail with `status`, after `delay`.
  template <class M>
  void fail(const M& method, const absl::Status& status, Duration delay = {}) {
    set_handler(method.path(), [status, delay](FakeCall& call) {
      FakeStream<typename M::Request, typename M::Reply> stream(call);
      if (M::kShape == CallShape::kUnary || M::kShape == CallShape::kServerStream) stream.read();
      sleep(delay);
      throw Error(status);
    });
  }

  // Every attempt that has arrived, in order.
  std::vector<CallRecord> calls() const;

  // The requests that `method` has received, in order.
  template <class M>
  std::vector<typename M::Request> requests(const M& method) const {
    std::vector<typename M::Request> requests;
    for (const CallRecord& call : calls()) {
      if (call.method != method.path()) continue;
      for (const std::string& bytes : call.requests) {
        if (!requests.emplace_back().ParseFromString(bytes)) {
          throw std::invalid_argument("fanout: a request of " + call.method +
                                      " is of another type");
        }
      }
    }
    return requests;
  }

 private:
  FakeService(std::shared_ptr<internal::FakeServer> server, ServiceOptions options,
              std::size_t replicas);

  void set_handler(std::string_view path, std::function<void(FakeCall&)> handler);

  std::shared_ptr<internal::FakeServer> server_;
};

}  // namespace fanout::testing
