#include "examples/app/site.h"

#include <fanout/client/testing/fake_service.h>
#include <fanout/web/testing/fetch.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "profile.fanout.h"

namespace app {
namespace {

using namespace demo::profile_rpc;
using fanout::web::testing::fetch;
using fanout::web::testing::Fetched;
using ::testing::HasSubstr;

class App : public ::testing::Test {
 protected:
  App() { add_routes(router_, profiles_, static_folder()); }

  fanout::testing::FakeService profiles_;
  fanout::web::Router router_;
};

TEST_F(App, SignsInAndTakesAPhoto) {
  const Fetched signed_in = fetch(router_, "/sign-in", {.form = {{"name", "Li Jie"}}});
  EXPECT_EQ(signed_in.status, 303);
  const std::string session = signed_in.cookie("session");

  const Fetched uploaded = fetch(router_, "/account/photo",
                                 {.cookies = {{"session", session}},
                                  .form = {{"caption", "Tea"}},
                                  .files = {{"photo", {"tea.png", "image/png", "12345"}}}});
  EXPECT_EQ(uploaded.body(), "<p>Tea: tea.png has 5 bytes</p>");

  EXPECT_THAT(fetch(router_, "/account", {.cookies = {{"session", session}}}).body(),
              HasSubstr("Hello, Li Jie"));
  EXPECT_EQ(fetch(router_, "/account").status, 303);
}

TEST_F(App, RecordsAVisit) {
  profiles_.on(record_visit, [](const demo::UserRequest& /*request*/) { return demo::Visit(); });
  const Fetched visit = fetch(router_, "/api/visits", {.json = R"({"name": "lijie"})"});
  EXPECT_EQ(visit.body(), R"({"number":"0"})");
  EXPECT_EQ(profiles_.requests(record_visit).at(0).name(), "lijie");
}

TEST_F(App, FailsInJsonUnderApiAndInHtmlElsewhere) {
  EXPECT_EQ(fetch(router_, "/api/users/lijie").body(),
            R"({"error":{"status":500,"message":"Internal Server Error"}})");
  EXPECT_EQ(fetch(router_, "/api/nothing").body(),
            R"({"error":{"status":404,"message":"Not Found"}})");
  EXPECT_THAT(fetch(router_, "/nothing").body(), HasSubstr("<h1>Error 404</h1>"));
}

}  // namespace
}  // namespace app
