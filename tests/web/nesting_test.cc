// However parts nest, fail and time out, a streamed page ends as the page in order does.

#include <gtest/gtest.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <functional>
#include <stdexcept>
#include <string>

#include "fanout/loop/loop.h"
#include "fanout/proxy/task.h"
#include "fanout/web/templates.h"
#include "fanout/web/testing/fetch.h"
#include "tests/web/support/http.h"
#include "tests/web/support/part_tree.h"

namespace fanout::web {
namespace {

using namespace std::chrono_literals;

constexpr unsigned kSeeds = 200;

class Nesting : public ::testing::Test {
 protected:
  void compare(unsigned seed, const std::function<void(Page&)>& write) {
    SCOPED_TRACE(std::to_string(seed) + ": " + test::as_template(test::random_parts(seed)));
    Router router;
    router.get("/streamed", [&](const Request&, Page& page) { write(page); });
    router.get("/ordered", [&](const Request&, Page& page) {
      page.in_order();
      write(page);
    });
    const testing::Fetched streamed = testing::fetch(router, "/streamed");
    const testing::Fetched ordered = testing::fetch(router, "/ordered");
    const auto succeeded = [](const auto& page) { return page.complete && page.status == 200; };
    ASSERT_EQ(succeeded(streamed), succeeded(ordered));
    if (!succeeded(ordered)) return;
    ASSERT_EQ(streamed.html(), ordered.body());
    if (streamed.body() != ordered.body() && ordered.body().find("sorry") != std::string::npos) {
      ++with_fills_and_fallbacks_;
    }
  }

  void TearDown() override { EXPECT_GT(with_fills_and_fallbacks_, kSeeds / 4); }

  test::LogLines log_;
  unsigned with_fills_and_fallbacks_ = 0;
};

TEST_F(Nesting, InCpp) {
  for (unsigned seed = 1; seed <= kSeeds && !HasFailure(); ++seed) {
    compare(seed, [&](Page& page) { test::write_parts(page, test::random_parts(seed)); });
  }
}

TEST_F(Nesting, InTemplates) {
  const std::filesystem::path folder = std::filesystem::path(::testing::TempDir()) / "nesting";
  std::filesystem::create_directories(folder);
  for (unsigned seed = 1; seed <= kSeeds; ++seed) {
    std::ofstream(folder / (std::to_string(seed) + ".html"))
        << "{% params %}" << test::as_template(test::random_parts(seed));
  }
  const auto backend = [](bool fails) {
    return [fails](int milliseconds) {
      return fanout::async([=] {
        sleep(1ms * milliseconds);
        if (fails) throw std::runtime_error("planned");
        return std::string();
      });
    };
  };
  Templates templates;
  templates.function("wait", backend(/*fails=*/false));
  templates.function("fail", backend(/*fails=*/true));
  templates.load(folder);
  for (unsigned seed = 1; seed <= kSeeds && !HasFailure(); ++seed) {
    compare(seed, [&](Page& page) { templates.render(page, std::to_string(seed) + ".html"); });
  }
}

}  // namespace
}  // namespace fanout::web
