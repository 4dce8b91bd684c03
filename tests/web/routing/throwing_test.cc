// Each function that a user gives the router may throw, and at most its own request fails.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>

#include "fanout/loop/error.h"
#include "fanout/loop/log.h"
#include "fanout/web/router.h"
#include "tests/web/support/http.h"

namespace fanout::web {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;

class Throwing : public ::testing::TestWithParam<std::function<void()>> {
 protected:
  Throwing() {
    server_.get("/{which}", [](const Request&, Page& page) { page.html("fine"); });
  }

  static void throw_if_bad(const Request& request) {
    if (request.path().starts_with("/bad")) GetParam()();
  }

  // The status of `path`. The request after it, on the same connection, must succeed.
  int status_of(const std::string& path) {
    test::HttpClient client(server_.start());
    client.get(path);
    const int status = client.read_reply().status;
    client.get("/good");
    EXPECT_EQ(client.read_reply().body, "fine");
    return status;
  }

  test::LogLines log_;
  test::HttpServer server_;
};

INSTANTIATE_TEST_SUITE_P(AnyException, Throwing,
                         ::testing::Values([] { throw std::runtime_error("oops"); },
                                           [] { throw 42; }, [] { throw Cancelled(); }));

TEST_P(Throwing, MiddlewareBeforeTheHandler) {
  server_.use([](const Request& request, Page&, Next next) {
    throw_if_bad(request);
    next();
  });
  EXPECT_GE(status_of("/bad"), 500);
}

TEST_P(Throwing, MiddlewareAfterTheHandler) {
  server_.use([](const Request& request, Page&, Next next) {
    next();
    throw_if_bad(request);
  });
  EXPECT_GE(status_of("/bad"), 500);
}

TEST_P(Throwing, ErrorHandlers) {
  server_.on_error([](const Request& request, Page&, int) { throw_if_bad(request); });
  server_.group("/bad").on_error([](const Request& request, Page& page, const Failure&) {
    page.html("half");
    throw_if_bad(request);
  });
  EXPECT_EQ(status_of("/bad/missing"), 404);
  EXPECT_THAT(log_.lines(), Contains(HasSubstr("failed in its error page")));
}

TEST_P(Throwing, ResponseHooks) {
  server_.on_response(
      [](const Request& request, const ResponseSummary&) { throw_if_bad(request); });
  server_.on_response([](const Request& request, const ResponseSummary&) {
    if (request.path() == "/bad") throw std::runtime_error("the second hook");
  });
  EXPECT_EQ(status_of("/bad"), 200);
  EXPECT_THAT(log_.lines(), Contains(HasSubstr("the second hook")));
}

TEST_P(Throwing, ResponseHooksOfARefusal) {
  server_.on_response([](const Request&, const ResponseSummary&) { GetParam()(); });
  const int port = server_.start();
  test::HttpClient client(port);
  client.send("not http\r\n\r\n");
  EXPECT_EQ(client.read_reply().status, 400);
  EXPECT_EQ(test::http_get(port, "/good").body, "fine");
}

TEST_P(Throwing, SamplersAndTraceObservers) {
  struct ThrowingObserver : TraceObserver {
    void trace_ended(const std::shared_ptr<const Trace>& /*trace*/) override { GetParam()(); }
  };
  server_.trace(std::make_shared<ThrowingObserver>());
  server_.trace(std::make_shared<ThrowingObserver>(), [](const Request& request) {
    throw_if_bad(request);
    return false;
  });
  EXPECT_EQ(status_of("/bad"), 200);
  EXPECT_THAT(log_.lines(), Contains(HasSubstr("a Sampler threw")));
  EXPECT_THAT(log_.lines(), Contains(HasSubstr("a TraceObserver threw")));
}

TEST_P(Throwing, TheLogHook) {
  set_log_hook([thrower = GetParam()](const Diagnostic&) { thrower(); });
  server_.get("/bad", [](const Request&, Page&) { throw std::runtime_error("to be logged"); });
  EXPECT_EQ(status_of("/bad"), 500);
}

TEST(Middleware, CannotBeEmpty) { EXPECT_THROW(Router().use({}), std::invalid_argument); }

}  // namespace
}  // namespace fanout::web
