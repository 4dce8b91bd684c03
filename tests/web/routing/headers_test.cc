// The headers that the router reads, as RFC 9110 and the Fetch standard define them.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "fanout/web/cross_origin.h"
#include "fanout/web/testing/fetch.h"

namespace fanout::web {
namespace {

using testing::fetch;
using testing::Fetched;
using Pairs = testing::FetchOptions::Pairs;

// A view into a temporary would dangle.
static_assert(std::is_same_v<decltype(Headers().get("A")), std::string>);
static_assert(std::is_same_v<decltype(Request().header("A")), std::string>);
static_assert(std::is_same_v<decltype(Request().path()), std::string>);

bool is_gzipped(const std::vector<std::string>& lines, const Pairs& response_headers = {}) {
  Router router;
  router.get("/", [&](const Request&, Page& page) {
    for (const auto& [name, value] : response_headers) page.add_header(name, value);
    page.body("Application/JSON", std::string(2000, ' '));
  });
  Pairs headers;
  for (const std::string& line : lines) headers.emplace_back("accept-encoding", line);
  return fetch(router, "/", {.headers = headers}).headers.get("Content-Encoding") == "gzip";
}

TEST(AcceptEncoding, IsAListWithWeightsAndAWildcard) {
  for (const char* list : {"gzip, deflate, br", "br;q=1.0, GZIP ; Q=0.5", "*", ",,x-gzip",
                           "*;q=0, gzip;q=0.001", "identity;q=0, *"}) {
    EXPECT_TRUE(is_gzipped({list})) << list;
  }
  for (const char* list : {"", "identity", "br, gzip;q=0.0", "*;q=0", "gzip;q=0, *", "*, gzip;q=0",
                           "identity, gzip;q=0.5", "gzip;q=x", "gzipped"}) {
    EXPECT_FALSE(is_gzipped({list})) << list;
  }
  EXPECT_TRUE(is_gzipped({"br", "gzip"}));
  EXPECT_FALSE(is_gzipped({"*", "gzip;q=0"}));
}

TEST(AcceptEncoding, ChangesNoBytesThatTheHandlerHasPromised) {
  EXPECT_TRUE(is_gzipped({"gzip"}, {{"ETag", "W/\"1\""}, {"Cache-Control", "public"}}));
  EXPECT_FALSE(is_gzipped({"gzip"}, {{"ETag", "\"1\""}}));
  EXPECT_FALSE(is_gzipped({"gzip"}, {{"Cache-Control", "public, No-Transform"}}));
}

TEST(ForwardedFor, IgnoresEmptyElementsAndAClientsQuote) {
  Router router({.trusted_proxies = {"10.0.0.0/8"}});
  router.get("/", [](const Request& r, Page& page) { page.html("{}", r.client_address()); });
  for (const char* list : {"203.0.113.7,, 10.0.0.2", "203.0.113.7, ,", "\"x, 203.0.113.7"}) {
    const Pairs headers = {{"X-Forwarded-For", list}, {"X-Forwarded-For", ""}};
    EXPECT_EQ(fetch(router, "/", {.headers = headers, .peer_address = "10.0.0.1"}).body(),
              "203.0.113.7");
  }
}

TEST(Cookies, OneWithNoNameHidesNoOther) {
  Request request;
  request.add_header("Cookie", "session; session=1");
  EXPECT_EQ(request.cookie("session"), "1");
}

TEST(Options, OfTheWholeServerSucceeds) {
  EXPECT_EQ(fetch(Router(), "*", {.method = "OPTIONS"}).status, 204);
  EXPECT_EQ(fetch(Router(), "*").status, 404);
}

Fetched preflight(CorsOptions options, const std::string& method,
                  const std::vector<std::string>& lines = {}) {
  options.origins = {"https://app.example"};
  Router router;
  router.use(cors(options));
  Pairs headers = {{"Origin", "https://app.example"}, {"Access-Control-Request-Method", method}};
  for (const std::string& line : lines)
    headers.emplace_back("Access-Control-Request-Headers", line);
  return fetch(router, "/", {.method = "OPTIONS", .headers = headers});
}

TEST(Cors, AWildcardAllowsEveryHeaderButAuthorization) {
  EXPECT_EQ(preflight({.headers = {"*"}, .credentials = true}, "PUT", {"x-a,,x-b", "x-c"})
                .headers.get("Access-Control-Allow-Headers"),
            "x-a, x-b, x-c");
  EXPECT_EQ(preflight({.headers = {"*"}}, "PUT", {"authorization"}).status, 403);
  EXPECT_EQ(preflight({.headers = {"*", "Authorization"}}, "PUT", {"authorization,x-a"}).status,
            204);
  EXPECT_EQ(preflight({.headers = {"X-A"}}, "PUT", {"x-a", "x-b"}).status, 403);
}

TEST(Cors, NamesMethodsAsABrowserComparesThem) {
  const std::string allowed = "Access-Control-Allow-Methods";
  EXPECT_EQ(preflight({.methods = {"*"}, .credentials = true}, "PURGE").headers.get(allowed),
            "PURGE");
  EXPECT_EQ(preflight({.methods = {"patch"}}, "PATCH").headers.get(allowed), "PATCH");
  EXPECT_EQ(preflight({}, "patch").status, 403);
}

TEST(Cors, RefusesNamesThatNoBrowserWouldMatch) {
  for (const CorsOptions& options :
       std::vector<CorsOptions>{{.methods = {"GET, PUT"}},
                                {.headers = {"X-A: 1"}},
                                {.exposed_headers = {""}},
                                {.exposed_headers = {"*"}, .credentials = true},
                                {.max_age = std::chrono::seconds(-1)}}) {
    EXPECT_THROW(preflight(options, "GET"), std::invalid_argument);
  }
}

}  // namespace
}  // namespace fanout::web
