#include "fanout/json/parse.h"

#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/message_differencer.h>
#include <gtest/gtest.h>

#include <cmath>
#include <string>
#include <utility>

#include "tests/json/parsed.pb.h"

namespace fanout::internal {
namespace {

namespace util = google::protobuf::util;

void expect_same_as_protobuf(const std::string& text, bool ignore_unknown = false) {
  SCOPED_TRACE(text);
  parsed::All ours;
  parsed::All theirs;
  ours.set_i32(99);
  util::JsonParseOptions options;
  options.ignore_unknown_fields = ignore_unknown;
  ASSERT_TRUE(util::JsonStringToMessage(text, &theirs, options).ok());
  ASSERT_EQ(parse_json(text, ours, {.ignore_unknown_fields = ignore_unknown}), absl::OkStatus());
  EXPECT_TRUE(util::MessageDifferencer::Equals(ours, theirs)) << ours.DebugString();
}

std::string problem_with(const std::string& text) {
  parsed::All message;
  return std::string(parse_json(text, message).message());
}

TEST(ParseJson, AgreesWithProtobuf) {
  for (const char* text : {
           " {\n\t}\r ",
           R"({"i32":-2147483648,"i64":"-9223372036854775808","u32":4294967295})",
           R"({"u64":18446744073709551615,"i64":9007199254740993,"i32":"7"})",
           R"({"i32":1e2,"i64":-3.0,"u32":0.5e1})",
           R"({"d":-1.5e-300,"f":3.4028234e38,"b":true})",
           R"({"d":"-Infinity","f":"0.25","b":"false"})",
           R"({"s":"a\"\\\/\b\f\n\r\t\u0000\u00e9\u20ac\ud83d\ude00 é","\u0062":true})",
           R"({"raw":"+/8=","child":{"raw":"-_8"}})",
           R"({"colour":"RED","colours":[1,"NONE",7,"1"]})",
           R"({"twoWords":0,"other":"x","child":{"two_words":1,"renamed":"y"}})",
           R"({"i32":null,"child":null,"numbers":null,"byName":null,"time":null,"boxed":null})",
           R"({"numbers":[1,"-2"],"children":[{},{"children":[]}]})",
           R"({"byName":{"a\n":{"s":"\t"},"":{}},"byNumber":{"-1":"RED"},"byFlag":{"true":"t"}})",
           R"({"left":null,"right":{}})",
           R"({"value":null})",
           R"({"value":{"a":[1,"2",true,null,{},[]]},"object":{"k":null},"list":[[0.5]]})",
           R"({"time":"2030-01-31T12:00:00.250+01:00","length":"-1.5s","mask":"aB,c.d"})",
           R"({"any":{"s":"x","@type":"type.googleapis.com/parsed.All"}})",
           R"({"boxed":"0","boxedText":""})",
       }) {
    expect_same_as_protobuf(text);
  }
}

TEST(ParseJson, SkipsWhatIsUnknownIfAsked) {
  expect_same_as_protobuf(R"({"new":{"a":[1,{"b":"}"}],"c":null},"i32":1,"colour":"BLUE"})", true);
  parsed::All message;
  ASSERT_TRUE(parse_json(R"({"colours":["BLUE","RED"],"byNumber":{"1":"BLUE"}})", message,
                         {.ignore_unknown_fields = true})
                  .ok());
  EXPECT_EQ(message.colours_size(), 1);
  EXPECT_TRUE(message.by_number().empty());
}

TEST(ParseJson, ValueTakesAnyJson) {
  google::protobuf::Value value;
  ASSERT_TRUE(parse_json("[1e-999, 2]", value).ok());
  EXPECT_EQ(value.list_value().values(0).number_value(), 0);
  ASSERT_TRUE(parse_json(R"("NaN")", value).ok());
  EXPECT_EQ(value.string_value(), "NaN");
  parsed::All message;
  ASSERT_TRUE(parse_json(R"({"d":"NaN"})", message).ok());
  EXPECT_TRUE(std::isnan(message.d()));
}

TEST(ParseJson, NamesTheProblem) {
  EXPECT_EQ(problem_with(R"({"child":{"i32":"secret"}})"),
            "expected a number in field \"i32\" at byte 24");
  for (const auto& [text, problem] : {
           std::pair{"", "ends too soon"},
           {"[]", "expected an object"},
           {"{}x", "more follows"},
           {R"({"s":"a)", "ends inside a string"},
           {R"({"b":true,})", "expected a string"},
           {R"({"numbers":[1,]})", "expected a value"},
           {R"({"numbers":1})", "expected an array"},
           {R"({"i32":01})", "expected ',' or '}'"},
           {R"({"i32":1.5})", "expected an integer"},
           {R"({"i32":2147483648})", "out of range"},
           {R"({"u64":-1})", "out of range"},
           {R"({"i64":9.223372036854775808e18})", "out of range"},
           {R"({"i64":"Infinity"})", "expected a number"},
           {R"({"f":1e39})", "out of range"},
           {R"({"d":1e999})", "out of range"},
           {R"({"s":1})", "expected a string"},
           {R"({"b":1})", "expected true or false"},
           {R"({"s":"\u12"})", "four hexadecimal"},
           {R"({"s":"\x"})", "unknown escape"},
           {"{\"s\":\"\n\"}", "control character"},
           {"{\"s\":\"\xff\"}", "not UTF-8 at byte 6"},
           {R"({"raw":"*"})", "base64"},
           {R"({"colour":"BLUE"})", "parsed.All.Colour"},
           {R"({"left":"","right":{}})", "oneof"},
           {R"({"byNumber":{"x":1}})", "expected a number"},
           {R"({"time":"today"})", "expected a time"},
           {R"({"length":5})", "google.protobuf.Duration"},
           {R"({"nmae\n":1})", R"(unknown field "nmae\n")"},
       }) {
    EXPECT_NE(problem_with(text).find(problem), std::string::npos) << problem_with(text);
  }
}

TEST(ParseJson, LimitsNesting) {
  const auto nested = [](int depth) {
    return R"({"value":)" + std::string(depth - 1, '[') + std::string(depth - 1, ']') + "}";
  };
  EXPECT_EQ(problem_with(nested(100)), "");
  EXPECT_TRUE(problem_with(nested(101)).starts_with("it nests more than 100 deep"));
  parsed::All message;
  EXPECT_FALSE(parse_json(R"({"new":)" + std::string(1'000'000, '['), message,
                          {.ignore_unknown_fields = true})
                   .ok());
}

}  // namespace
}  // namespace fanout::internal
