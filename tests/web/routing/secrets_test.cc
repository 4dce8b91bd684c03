// What a visitor's URL holds stays out of logs, traces and debug pages.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "fanout/loop/file.h"
#include "fanout/loop/loop.h"
#include "fanout/proxy/task.h"
#include "fanout/web/access_log.h"
#include "fanout/web/coroutines_page.h"
#include "fanout/web/testing/fetch.h"
#include "fanout/web/trace_log.h"
#include "tests/web/support/http.h"

namespace fanout::web {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::ElementsAre;
using testing::fetch;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

// The access log of one GET.
std::string logged(const std::string& target, const std::string& referer = "") {
  const std::string path = ::testing::TempDir() + random_token();
  {
    Router router;
    router.on_response(access_log({.path = path, .query_keys = {"page", "tag[]"}}));
    const Handler nothing = [](const Request&, Page&) {};
    router.get("/users/{name}", nothing);
    router.get("/users/{name}/reset/{token}", nothing);
    router.post("/hooks/{API_Key...}", nothing);
    router.group("/invite/{code}").get("/accept", nothing);
    fetch(router, target, {.headers = {{"Referer", referer}}});
  }
  std::string line = read_file(path);
  std::filesystem::remove(path);
  return line;
}

TEST(AccessLog, MasksWhatMayBeASecretInTheTargetAndTheReferer) {
  for (const auto& [sent, shown] : std::vector<std::pair<std::string, std::string>>{
           {"/users/li?access_token=s&page=2&tag%5B%5D=a",
            "/users/li?access_token=*&page=2&tag%5B%5D=a"},
           {"/users/%6Ci?s&cw==&&a=b=c", "/users/%6Ci?*&*&&a=*"},
           {"/?next=http://x/?token=s", "/?next=*"},
           {"/users/li?page=1#token=s", "/users/li?page=1#*"},
           {"/users/li/reset/s?a=s", "/users/li/reset/*?a=*"},
           {"/users//li/%72eset/s", "/users/li/reset/*"},
           {"/users/li/reset/s/", "/users/li/reset/*/"},
           {"/hooks/s/s", "/hooks/*"},
           {"/invite/s/accept", "/invite/*/accept"},
           {"/invite/s/missing", "/invite/*/missing"}}) {
    EXPECT_THAT(logged(sent, "https://site.example" + sent),
                AllOf(HasSubstr(R"("target":")" + shown + '"'),
                      HasSubstr(R"("referer":"https://site.example)" + shown + '"')));
  }
  EXPECT_THAT(logged("/", "https://li:s@site.example?a=s"),
              HasSubstr(R"("referer":"https://*@site.example?a=*")"));
}

TEST(ErrorLog, NamesTheRoutesPatternAndNotThePath) {
  const test::LogLines log;
  Router router;
  router.use([](const Request&, Page&, Next) { throw std::runtime_error("down"); });
  router.on_error([](const Request&, Page&, int) { throw std::runtime_error("too"); });
  router.get("/reset/{id}", [](const Request&, Page&) {});
  fetch(router, "/reset/s3cret?a=s3cret");
  fetch(router, "/s3cret");
  EXPECT_THAT(log.lines(), ElementsAre(StartsWith("GET /reset/{id} failed: "),
                                       StartsWith("GET /reset/{id} failed in its error page"),
                                       StartsWith("GET (no route) failed: "),
                                       StartsWith("GET (no route) failed in its error page")));
}

TEST(DebugPages, ShowNoSecretOfARequestThatHangsOrHasFailed) {
  const test::LogLines log;
  Router router;
  const auto traces = std::make_shared<TraceLog>();
  router.trace(traces);
  serve_traces(router, traces);
  serve_coroutines(router);
  router.get("/reset/{token}", [](const Request&, Page&) { sleep(1h); });
  const auto expect_clean = [&](const std::string& page) {
    EXPECT_THAT(fetch(router, page).body(),
                AllOf(HasSubstr("/reset/{token}"), Not(HasSubstr("s3cret"))));
  };
  Loop({.virtual_time = true}).run([&] {
    const Task<int> visitor = async([&] {
      return fetch(router, "/reset/s3cret?a=s3cret", {.cookies = {{"a", "s3cret"}}}).status;
    });
    sleep(1s);
    expect_clean("/debug/coroutines");
    expect_clean("/debug/coroutines?format=text");
    EXPECT_EQ(*visitor, 504);
  });
  expect_clean("/debug/traces");
  for (const std::string format : {"", "text", "json"}) {
    expect_clean("/debug/traces?trace=latest&format=" + format);
  }
}

}  // namespace
}  // namespace fanout::web
