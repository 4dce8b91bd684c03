// The snippets of docs/http.md and docs/cache.md.

#include <gtest/gtest.h>

#include <optional>
#include <string>

#include "fanout/client/bearer_token.h"
#include "fanout/client/http_service.h"
#include "fanout/client/testing/fake_http_service.h"
#include "fanout/proxy/cache.h"
#include "tests/client/http/manual.pb.h"
#include "tests/loop/fixture.h"

namespace {

using namespace std::chrono_literals;
using manual::Box;
using manual::Grant;
using manual::Order;
using manual::Receipt;

class ManualTest : public fanout::test::LoopTest {
 protected:
  ManualTest() {
    boxes.on("GET /boxes/{}", [](const fanout::HttpRequest& request) {
      Box box;
      box.set_name(request.target);
      return box;
    });
  }

  // NOLINTBEGIN(readability-identifier-naming): the manual quotes these as local variables.
  fanout::testing::FakeHttpService boxes;
  const std::string id = "7";
  // NOLINTEND(readability-identifier-naming)
};

TEST_F(ManualTest, Construction) {
  const fanout::HttpService boxes("http://packaging:8080/v1");
  const fanout::HttpService search(
      "https://search.example",
      {.calls = {.timeout = 2s},
       .methods = {{"GET /suggest?q={}", {.hedge = fanout::HedgePolicy{.delay = 20ms}}}},
       .forwarded_metadata = {{"traceparent", "accept-language"}}});
  EXPECT_EQ(boxes.state(), fanout::ConnectionState::kIdle);
  EXPECT_EQ(search.state(), fanout::ConnectionState::kIdle);
}

TEST_F(ManualTest, Calls) {
  boxes.on("POST /users/{}/orders", [](const fanout::HttpRequest& /*request*/) {
    return fanout::HttpReply{.status = 201, .body = R"({"boxId": "8"})"};
  });
  run([&] {
    const std::string unit = "cm";
    const std::string user = "ann";
    const Order order;
    fanout::Proxy<Box> box = boxes.get<Box>("/boxes/{}?unit={}", id, unit);
    fanout::Proxy<Receipt> receipt = boxes.post<Receipt>(order, "/users/{}/orders", user);
    fanout::Proxy<Box> packed = boxes.get<Box>("/boxes/{}", receipt.then(&Receipt::box_id));
    EXPECT_EQ(box->name(), "/boxes/7?unit=cm");
    EXPECT_EQ(packed->name(), "/boxes/8");

    const absl::Status status = boxes.del("/boxes/{}", id).status();
    std::optional<fanout::HttpReply> refusal = fanout::http_reply(status);
    EXPECT_EQ(refusal.value().status, 404);

    fanout::Proxy<fanout::HttpReply> logo =
        boxes.request({.method = "GET", .target = "/logo.png", .headers = {{"accept", "image/*"}}});
    EXPECT_EQ(logo->status, 404);
  });
}

TEST_F(ManualTest, Token) {
  fanout::testing::FakeHttpService login;
  login.on("POST /token", [](const fanout::HttpRequest& /*request*/) {
    return fanout::HttpReply{.body = R"({"access_token": "abc", "expires_in": 60})"};
  });
  const Order account;
  const fanout::BearerToken token([=] {
    const Grant grant = *login.post<Grant>(account, "/token");
    return fanout::AccessToken{grant.access_token(), std::chrono::seconds(grant.expires_in())};
  });
  const fanout::HttpService payments("https://pay.example", {.calls = {.credentials = token}});
  run([&] { EXPECT_EQ(token().get("authorization"), "Bearer abc"); });
}

void use_caches(const fanout::HttpService& boxes, const std::string& id) {
  const fanout::Cache<std::string, Box> known_boxes(
      {.ttl = 30s, .stale = 5min, .max_entries = 10'000, .name = "boxes"},
      [=](const std::string& key) { return boxes.get<Box>("/boxes/{}", key); });

  fanout::Proxy<Box> box = known_boxes.get(id);  // Never waits.
  EXPECT_EQ(box->name(), "/boxes/7");

  const fanout::Cached<Box> smallest({.ttl = 1min},
                                     [=] { return boxes.get<Box>("/boxes/smallest"); });
  EXPECT_EQ(smallest.get().wait().name(), "/boxes/smallest");

  const Box changed;
  boxes.put(changed, "/boxes/{}", id).wait();
  known_boxes.invalidate(id);
  EXPECT_EQ(known_boxes.size(), 0U);
}

TEST_F(ManualTest, Caches) {
  boxes.on("PUT /boxes/{}", [](const fanout::HttpRequest&) { return fanout::HttpReply(); });
  run([&] { use_caches(boxes, id); });
}

}  // namespace
