#include <gmock/gmock.h>
#include <google/protobuf/dynamic_message.h>
#include <gtest/gtest.h>

#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "fanout/json/parse.h"
#include "fanout/json/print.h"
#include "tests/json/parsed.pb.h"

namespace fanout::internal {
namespace {

using google::protobuf::Message;
using ::testing::HasSubstr;

// `element` `count` times between commas, with its number in place of a #.
std::string repeated(const std::string& element, int count) {
  std::string text;
  const std::size_t mark = element.find('#');
  for (int i = 0; i < count; ++i) {
    if (i > 0) text += ',';
    text += mark == std::string::npos ? element
                                      : std::string(element).replace(mark, 1, std::to_string(i));
  }
  return text;
}

TEST(JsonMemory, StaysNearItsLimitWhateverTheShape) {
  constexpr std::size_t kLimit = 1 << 20;
  std::string nested_maps = R"({"children":[)" + repeated("{}", 500) + "]}";
  for (int i = 0; i < 40; ++i) nested_maps = R"({"byName":{"":)" + nested_maps + "}}";
  for (const std::string& text : {
           R"({"value":[)" + repeated("{}", 20'000) + "]}",
           R"({"value":[)" + repeated("[]", 20'000) + "]}",
           R"({"value":[)" + repeated("0", 30'000) + "]}",
           R"({"value":[)" + repeated(R"({"":""})", 8'000) + "]}",
           R"({"children":[)" + repeated("{}", 20'000) + "]}",
           R"({"children":[)" + repeated("null", 12'000) + "]}",
           R"({"byName":{)" + repeated(R"("#":{})", 5'000) + "}}",
           nested_maps,
       }) {
    parsed::All message;
    const absl::Status status = parse_json(text, message, {.max_memory_bytes = kLimit});
    EXPECT_TRUE(absl::IsResourceExhausted(status)) << text.substr(0, 30) << status;
    EXPECT_THAT(std::string(status.message()), HasSubstr("1048576 bytes of memory in field"));
    EXPECT_LT(message.SpaceUsedLong(), kLimit * 3 / 2) << text.substr(0, 30);
  }
}

TEST(JsonMemory, OrdinaryJsonOfAnySizeIsWithinIt) {
  const std::string text =
      '[' + repeated(R"({"id":#,"name":"Green tea","tags":["leaf","loose"],"price":4.5})", 2'000) +
      ']';
  google::protobuf::Value value;
  EXPECT_EQ(parse_json(text, value, {.max_memory_bytes = 0}), absl::OkStatus());
}

TEST(JsonMemory, ANestedValueIsNotCopiedByReadingOrPrintingIt) {
  std::string text = '[' + repeated("0", 1'000) + ']';
  for (int i = 0; i < 90; ++i) text = R"({"a":)" + text + '}';
  google::protobuf::Value value;
  ASSERT_EQ(parse_json(text, value), absl::OkStatus());
  EXPECT_EQ(value.struct_value().fields().size(), 1);
  std::string printed;
  print_json(printed, value);
  EXPECT_EQ(printed, text);
  EXPECT_LT(value.SpaceUsedLong(), 200'000);
}

TEST(ParseJsonArray, ReadsEachElementOrNamesTheProblem) {
  std::vector<parsed::All> list;
  const auto parse = [&](const std::string& text) {
    list.clear();
    return parse_json_array(text, [&]() -> Message& { return list.emplace_back(); },
                            {.max_memory_bytes = 1 << 20});
  };
  ASSERT_EQ(parse("\xEF\xBB\xBF[null, {\"i32\":7}]"), absl::OkStatus());
  ASSERT_EQ(list.size(), 2);
  EXPECT_EQ(list[1].i32(), 7);
  for (const char* empty : {"[]", "null"}) {
    EXPECT_EQ(parse(empty), absl::OkStatus());
    EXPECT_TRUE(list.empty());
  }
  EXPECT_EQ(parse("{}").message(), "expected an array at byte 0");
  EXPECT_EQ(parse(R"([{},{"s":1}])").message(), "expected a string in field \"s\" at byte 9");
  EXPECT_TRUE(absl::IsResourceExhausted(parse('[' + repeated("{}", 20'000) + ']')));
}

TEST(ParseJsonArray, NeverThrows) {
  EXPECT_EQ(parse_json_array("[{}]", []() -> Message& { throw std::length_error("full"); }),
            absl::InternalError("full at byte 1"));
}

TEST(ParseJson, FillsADynamicMessage) {
  const std::string text =
      R"({"byNumber":{"1":"RED"},"object":{"a":[1]},"time":"2030-01-31T12:00:00Z",)"
      R"("any":{"@type":"type.googleapis.com/parsed.All","i32":1}})";
  google::protobuf::DynamicMessageFactory factory;
  const std::unique_ptr<Message> message(factory.GetPrototype(parsed::All::descriptor())->New());
  ASSERT_EQ(parse_json(text, *message), absl::OkStatus());
  std::string printed;
  print_json(printed, *message);
  EXPECT_EQ(printed, text);
}

}  // namespace
}  // namespace fanout::internal
