#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <functional>
#include <string>

#include "fanout/web/templates.h"
#include "fanout/web/testing/fetch.h"

namespace fanout::web {

// A folder of templates, and a site that serves one of them.
class TemplateTest : public ::testing::Test {
 protected:
  TemplateTest() {
    const ::testing::TestInfo& test = *::testing::UnitTest::GetInstance()->current_test_info();
    folder_ = std::filesystem::path(::testing::TempDir()) / test.test_suite_name() / test.name();
    std::filesystem::remove_all(folder_);
  }

  void save(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((folder_ / name).parent_path());
    std::ofstream(folder_ / name, std::ios::binary) << text;
  }

  void load(const std::string& page) {
    save("page.html", page);
    templates_.load(folder_);
  }

  // Serves `handler` in virtual time.
  static testing::Fetched serve(const std::function<void(Page&)>& handler) {
    Router router;
    router.get("/", [&](const Request&, Page& page) { handler(page); });
    return testing::fetch(router, "/");
  }

  // The page as a browser ends up with it, or else the first line of the error.
  std::string render(const std::string& page, Fields values = {}) {
    std::string error = mistake(page);
    if (!error.empty()) return error;
    const testing::Fetched fetched = serve([&](Page& out) {
      try {
        templates_.render(out, "page.html", values);
      } catch (const std::exception& thrown) {
        error = first_line(thrown.what());
      }
    });
    return error.empty() ? fetched.html() : error;
  }

  std::string mistake(const std::string& page) {
    try {
      load(page);
      return "";
    } catch (const TemplateError& error) {
      return first_line(error.what());
    }
  }

  static std::string first_line(const std::string& text) { return text.substr(0, text.find('\n')); }

  std::filesystem::path folder_;
  Templates templates_;
};

}  // namespace fanout::web
