// Data for templates and JSON outlives whatever it was made from. Each test overwrites or frees the
// original, so that it fails without a sanitizer too.

#include <absl/types/span.h>
#include <google/protobuf/type.pb.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fanout/proxy/task.h"
#include "fanout/web/json.h"
#include "fanout/web/templates.h"
#include "fanout/web/testing/fetch.h"

namespace fanout::web {
namespace {

using Message = google::protobuf::Option;

std::string site_title() { return "The Tea Shop of Upper Assam"; }

void overwrite(std::string& text) { std::ranges::fill(text, '#'); }

std::string render(const std::string& source,
                   const std::function<void(const Templates&, Page&)>& handler,
                   Templates templates = {}) {
  const std::filesystem::path folder = std::filesystem::path(::testing::TempDir()) / "lifetimes";
  std::filesystem::create_directories(folder);
  std::ofstream(folder / "page.html") << source;
  templates.load(folder);
  Router router;
  router.get("/", [&](const Request&, Page& page) { handler(templates, page); });
  return testing::fetch(router, "/").html();
}

std::string title_of(std::span<const Field> fields) {
  return render("{% params title: string %}{{ title }}",
                [&](const Templates& all, Page& page) { all.render(page, "page.html", fields); });
}

TEST(Lifetimes, FieldsThatAFunctionReturnsKeepTheirValues) {
  const auto vector = []() -> std::vector<Field> { return {{"title", site_title()}}; };
  const auto fields = []() -> Fields { return {{"title", site_title()}}; };
  const auto one = []() -> Field {
    const std::string local = site_title();
    return {std::string("title"), local};
  };
  EXPECT_EQ(title_of(vector()), site_title());
  EXPECT_EQ(title_of(fields()), site_title());
  EXPECT_EQ(title_of(std::array{one()}), site_title());
}

TEST(Lifetimes, FieldsKeepTheirNamesAndValuesHoweverTheyAreAdded) {
  std::string text = "tea";
  Fields fields = {{"a", text}};
  fields.push_back({text, {{text, text}}});
  fields.emplace_back("b", std::string_view(text));
  fields.emplace_back("c", text.c_str());
  fields.emplace_back("d", Fields{{"e", &text}});
  overwrite(text);
  EXPECT_EQ(to_json(fields),
            R"({"a":"tea","tea":{"tea":"tea"},"b":"tea","c":"tea","d":{"e":"tea"}})");
}

TEST(Lifetimes, AValueKeepsWhatViewsPointTo) {
  std::string text = "tea";
  std::vector<std::string> texts = {text};
  const std::span<const std::string> span(texts);
  const std::vector<std::string_view> views = {text};
  const std::vector<Value> values = {
      std::span(texts),
      span,
      absl::MakeConstSpan(texts),
      views,
      std::vector<const std::string*>{&text},
      std::array<std::string_view, 1>{text},
      std::vector<std::optional<std::string_view>>{text},
  };
  const Value optional = std::optional<std::string_view>(text);
  const Value pointer = std::make_shared<std::string_view>(text);
  const Value map = std::map<std::string_view, std::vector<std::string_view>, std::greater<>>{
      {text, views}, {"z", {}}};
  const Value record = {{"span", span}};
  overwrite(text);
  overwrite(texts[0]);

  for (const Value& value : values) EXPECT_EQ(to_json(value), R"(["tea"])");
  EXPECT_EQ(optional.text(), "tea");
  EXPECT_EQ(pointer.text(), "tea");
  EXPECT_EQ(to_json(map), R"({"z":[],"tea":["tea"]})");
  EXPECT_EQ(to_json(map.find("tea")), R"(["tea"])");
  EXPECT_EQ(to_json(record), R"({"span":["tea"]})");
}

TEST(Lifetimes, FieldsKeepAListThatCannotBeCopied) {
  const std::string html =
      render("{% params counts: [int] %}{{ counts[0] }}", [](const Templates& all, Page& page) {
        std::vector<Task<int>> counts;
        counts.push_back(fanout::async([] { return 7; }));
        const Fields fields = {{"counts", counts}};
        all.render(page, "page.html", fields);
      });
  EXPECT_EQ(html, "7");
}

TEST(Lifetimes, BracesInACallCopyNothing) {
  const Message one;
  const std::vector<Message> list(1);
  std::vector<const Message*> seen;
  Templates templates;
  templates.function("see", [&](const Message& message) {
    seen.push_back(&message);
    return "";
  });
  (void)render(
      "{% params one: google.protobuf.Option, more: {list: [google.protobuf.Option]} %}"
      "{{ see(one) }}{{ see(more.list[0]) }}",
      [&](const Templates& all, Page& page) {
        all.render(page, "page.html", {{"one", one}, {"more", {{"list", list}}}});
        all.render(page, "page.html",
                   Fields{{"one", std::cref(one)}, {"more", {{"list", std::cref(list)}}}});
      },
      templates);
  EXPECT_EQ(seen, (std::vector{&one, list.data(), &one, list.data()}));
}

}  // namespace
}  // namespace fanout::web
