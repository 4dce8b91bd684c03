// Our parser against libprotobuf's, on generated JSON. Each piece is made twice: as we are given
// it, and as libprotobuf must be given it to mean the same. The two texts are equal, except for the
// differences that we intend:
//
//   1. Of a name that stands twice, the last value counts. It is not merged, appended or refused.
//   2. A name of a field or of an enum's value may differ in case, separators and the enum's
//   prefix.
//   3. A null is zero or empty in a list, and leaves its key out of a map.
//   4. An integer in any notation is exact. In a Value, one beyond 2^53 is a string.
//   5. A time may have the forms of docs/json.md, t, z, a leap second and many digits.
//   6. Half a surrogate pair is U+FFFD, and a byte-order mark is nothing.
//   7. What is not JSON, or not a time, is refused, where some versions of libprotobuf guess.

#include <absl/strings/str_format.h>
#include <gmock/gmock.h>
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/message_differencer.h>
#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "fanout/json/parse.h"
#include "fanout/json/print.h"
#include "tests/json/parsed.pb.h"

namespace fanout::internal {
namespace {

namespace util = google::protobuf::util;
using ::testing::AllOf;
using ::testing::HasSubstr;

struct Piece {
  Piece(const char* same) : ours(same), theirs(same) {}  // NOLINT(google-explicit-constructor)
  Piece(std::string for_us, std::string for_them)
      : ours(std::move(for_us)), theirs(std::move(for_them)) {}

  std::string ours;
  std::string theirs;  // Empty if libprotobuf is to be given no such member.
};

class Generator {
 public:
  explicit Generator(std::uint64_t seed) : random_(seed) {}

  Piece message() {
    const std::vector<std::pair<Piece, Make>> fields = {
        {"i32",
         any_of({"0", "-2147483648", "2147483647", R"("7")", "1e2", "-3.0", {"0e999", "0"}})},
        {"i64", [&] { return integer(); }},
        {{"U64", "u64"},
         any_of({R"("18446744073709551615")", {"1e19", R"("10000000000000000000")"}})},
        {"d", any_of({"5e-324", "1.7976931348623157e308", R"("-Infinity")", R"("0.1")", "0.1"})},
        {"f", any_of({"0.25", "3.4028234e38", "16777217"})},
        {"b", any_of({"true", "false"})},
        {"s", [&] { return string(); }},
        {"raw", any_of({R"("")", R"("+/8=")", R"("-_8")"})},
        {"colour", [&] { return colour(); }},
        {{"Two-Words", "twoWords"}, any_of({"0", "1"})},
        {{"OTHER", "other"}, [&] { return string(); }},
        {"numbers", [&] { return list([&] { return integer(); }, "0"); }},
        {"colours", [&] { return list([&] { return colour(); }, "0"); }},
        {"child", [&] { return message(); }},
        {{"Children", "children"}, [&] { return list([&] { return message(); }, "{}"); }},
        {"byName",
         [&] { return map({"", "a", "A", {"\\u0061", "a"}}, [&] { return message(); }); }},
        {"by_number",
         [&] { return map({"0", "-1", "10", {"1e1", "10"}}, [&] { return colour(); }); }},
        {"byFlag", [&] { return map({"true", "false"}, [&] { return string(); }); }},
        {"right", [&] { return message(); }},
        {"object", [&] { return untyped_object(); }},
        {"time", [&] { return time(); }},
        {"length", any_of({R"("0s")",
                           R"("-0.5s")",
                           R"("315576000000s")",
                           R"("-1.000000001s")",
                           {R"("1.0000000019s")", R"("1.000000001s")"}})},
        {"mask", any_of({R"("")", R"("aB,c.dE")"})},
        {"any", [&] { return any(); }},
        {"boxed", [&] { return integer(); }},
    };
    return object([&] {
      // A few fields are favoured, so that names repeat.
      const auto& [name, make] = fields[below(2) == 0 ? below(fields.size()) : 11 + below(5)];
      return std::pair(name, or_null(make, ""));
    });
  }

 private:
  using Make = std::function<Piece()>;

  std::size_t below(std::size_t count) { return random_() % count; }
  Piece pick(const std::vector<Piece>& pieces) { return pieces[below(pieces.size())]; }
  Make any_of(std::vector<Piece> pieces) {
    return [this, pieces = std::move(pieces)] { return pick(pieces); };
  }
  Piece or_null(const Make& make, const char* meaning) {
    return below(8) == 0 ? Piece("null", meaning) : make();
  }
  std::size_t some() { return depth_ < 4 ? below(5) : 0; }

  static void append(std::string& text, const std::string& item) {
    text += (text.empty() ? "" : ",") + item;
  }

  Piece object(const std::function<std::pair<Piece, Piece>()>& member) {
    std::string ours;
    std::map<std::string, std::string> last;
    ++depth_;
    for (std::size_t count = some(); count > 0; --count) {
      const auto [name, value] = member();
      append(ours, '"' + name.ours + "\":" + value.ours);
      last[name.theirs] = value.theirs;
    }
    --depth_;
    std::string theirs;
    for (const auto& [name, value] : last) {
      if (!value.empty()) append(theirs, '"' + name + "\":" + value);
    }
    return {'{' + ours + '}', '{' + theirs + '}'};
  }

  Piece map(const std::vector<Piece>& keys, const Make& value) {
    return object([&] { return std::pair{pick(keys), or_null(value, "")}; });
  }

  Piece list(const Make& element, const char* meaning_of_null) {
    Piece all = "";
    ++depth_;
    for (std::size_t count = some(); count > 0; --count) {
      const Piece one = or_null(element, meaning_of_null);
      append(all.ours, one.ours);
      append(all.theirs, one.theirs);
    }
    --depth_;
    return {'[' + all.ours + ']', '[' + all.theirs + ']'};
  }

  Piece integer() {
    const std::string sign = below(2) == 0 ? "-" : "";
    const std::string digits = std::to_string((random_() >> (1 + below(63))) | 1);
    const std::string meaning = '"' + sign + digits + '"';
    const std::string size = std::to_string(digits.size());
    return {sign + pick({{digits, ""},
                         {digits + ".000", ""},
                         {digits + "00e-2", ""},
                         {"0." + digits + "E+" + size, ""}})
                       .ours,
            meaning};
  }

  Piece string() {
    return pick({R"("")",
                 R"("é\u0000\n")",
                 R"("\ud83d\ude00")",
                 {R"("\ud83d")", R"("\ufffd")"},
                 {R"("\ude00\ud83d\u0041")", R"("\ufffd\ufffdA")"},
                 {R"("\ud83d\ud83d\ude00")", R"("\ufffd\ud83d\ude00")"}});
  }

  Piece colour() {
    return pick({R"("RED")", "0", "7", {R"("red")", "1"}, {R"("colour-red")", "1"}});
  }

  Piece time() {
    if (below(4) == 0) {
      return pick(
          {R"("0001-01-01T00:00:00Z")",
           R"("9999-12-31T23:59:59.999999999Z")",
           R"("1969-12-31T23:59:59.5Z")",
           R"("2000-02-29T00:00:00-00:00")",
           {R"("2016-12-31T23:59:60Z")", R"("2017-01-01T00:00:00Z")"},
           {R"("2024-01-02 03:04:05 +0100")", R"("2024-01-02T02:04:05Z")"},
           {R"("2024-01-02 03:04:05,25 UTC")", R"("2024-01-02T03:04:05.250Z")"},
           {R"("2024-01-02T03:04:05+01:00[Europe/Paris]")", R"("2024-01-02T02:04:05Z")"},
           {R"("2024-01-02T03:04:05+01[Europe/Paris]")", R"("2024-01-02T02:04:05Z")"},
           {R"("2024-01-02t03:04z")", R"("2024-01-02T03:04:00Z")"},
           {R"("2024-01-02 03:04:05.1234567899+01")", R"("2024-01-02T02:04:05.123456789Z")"}});
    }
    const std::string local = absl::StrFormat(
        "\"%04d-%02d-%02dT%02d:%02d:%02d.%d%c%02d", 2 + below(9997), 1 + below(12), 1 + below(28),
        below(24), below(60), below(60), below(1'000'000), "+-"[below(2)], below(24));
    const std::string minutes = absl::StrFormat("%02d\"", below(60));
    return {local + (below(2) == 0 ? ":" : "") + minutes, local + ':' + minutes};
  }

  Piece any() {
    const Piece inner = time();
    const std::string type = R"("@type":"type.googleapis.com/)";
    if (below(2) == 0) {
      return {R"({"time":)" + inner.ours + ',' + type + R"(parsed.All"})",
              '{' + type + R"(parsed.All","time":)" + inner.theirs + '}'};
    }
    const std::string front = '{' + type + R"(google.protobuf.Timestamp","value":)";
    return {front + inner.ours + '}', front + inner.theirs + '}'};
  }

  Piece untyped_object() {
    return object([&] { return std::pair{pick({"a", "A", "b"}), untyped()}; });
  }

  Piece untyped() {
    if (below(4) == 0) return untyped_object();
    if (below(4) == 0) return list([&] { return untyped(); }, "null");
    return pick({"null",
                 "true",
                 "-0.5",
                 "1e300",
                 R"("NaN")",
                 "-9007199254740992",
                 {"9007199254740993", R"("9007199254740993")"}});
  }

  std::mt19937_64 random_;
  int depth_ = 0;
};

TEST(JsonAgainstProtobuf, MeansTheSameButForTheListedDifferences) {
  for (std::uint64_t seed = 1; seed <= 2'000; ++seed) {
    const Piece json = Generator(seed).message();
    SCOPED_TRACE(absl::StrFormat("seed %d\n%s\n%s", seed, json.ours, json.theirs));
    parsed::All theirs;
    const auto status = util::JsonStringToMessage(json.theirs, &theirs);
    ASSERT_TRUE(status.ok()) << status;
    for (const std::string& text : {json.theirs, json.ours, "\xEF\xBB\xBF" + json.ours}) {
      parsed::All ours;
      ASSERT_EQ(parse_json(text, ours), absl::OkStatus());
      // Reflection, as templates and the printer use it, must not see an entry that C++ does not.
      const auto* by_name = parsed::All::descriptor()->FindFieldByName("by_name");
      const int entries = parsed::All::GetReflection()->FieldSize(ours, by_name);
      ASSERT_EQ(entries, theirs.by_name().size());
      ASSERT_TRUE(util::MessageDifferencer::Equals(ours, theirs)) << ours.DebugString();
    }
  }
}

TEST(JsonAgainstProtobuf, ARepeatedKeyIsWrittenOnce) {
  parsed::All message;
  ASSERT_TRUE(parse_json(R"({"byFlag":{"true":"a","false":"b","true":"c"}})", message).ok());
  std::string printed;
  print_json(printed, message);
  EXPECT_EQ(printed, R"({"byFlag":{"false":"b","true":"c"}})");
}

TEST(JsonAgainstProtobuf, RefusesWhatItWouldHaveToGuessAndNamesFieldAndCause) {
  const std::string any = R"({"@type":"type.googleapis.com/parsed.All",)";
  for (const auto& [field, value, cause] :
       std::vector<std::tuple<std::string, std::string, std::string>>{
           {"time", R"("0001-01-01T00:00:00+01:00")", "years 1 to 9999"},
           {"time", R"("9999-12-31T23:59:59-00:01")", "years 1 to 9999"},
           {"time", R"("24-01-02T03:04:05Z")", "expected a time"},
           {"time", R"("2024-1-2T3:4:5Z")", "expected a time"},
           {"time", R"("2024-01-02T03:04:05.Z")", "expected a time"},
           {"time", R"("2024-01-02T03:04:05+24:00")", "expected a time"},
           {"time", R"("2024-01-02T03:04:05+01:")", "expected a time"},
           {"time", R"("2024-01-02T03:04:05Z\u0000x")", "expected a time"},
           {"time", R"("2024-01-02T03:04:05")", "no zone"},
           {"time", R"("2024-01-02 03:04:05 CST")", "expected a time"},
           {"time", R"("2024-01-02 03:04:05 UTC+1")", "expected a time"},
           {"time", R"("2024-01-02T03:04:05[Europe/Paris]")", "expected a time"},
           {"time", R"("2024-01-02")", "no time of day"},
           {"time", R"("2023-02-29T00:00:00Z")", "no such date"},
           {"time", R"("2024-00-10T00:00:00Z")", "no such date"},
           {"time", R"("2024-01-02T24:00:00Z")", "no such date"},
           {"time", R"("2024-01-02T03:04:60Z")", "no such date"},
           {"length", R"("315576000001s")", "over 10,000 years"},
           {"length", R"("99999999999999999999999s")", "over 10,000 years"},
           {"length", R"("1.-5s")", "Duration"},
           {"length", R"("5ms")", "Duration"},
           {"length", R"("s")", "Duration"},
           {"i64", "1e19", "out of range"},
           {"i64", "1e99999999999999999999", "out of range"},
           {"i64", "1.00000000000000000001", "expected an integer"},
           {"i64", "1e-99999999999999999999", "expected an integer"},
           {"u32", "-1e0", "out of range"},
           {"d", "'1'", "expected a value"},
           {"mask", R"~("a(b,c)")~", "expected paths"},
           {"any", R"({"s":""})", "@type"},
           {"any", R"({"@type":"x/no.Such"})", "not linked"},
           {"any", any + R"("@type":"x/other"})", "two types"},
           {"any", R"({"@type":"x/google.protobuf.Timestamp","value":"0001-01-01T00:00:00+01:00"})",
            "years 1 to 9999"},
       }) {
    parsed::All message;
    const absl::Status status =
        parse_json(R"({"child":{")" + field + "\":" + value + "}}", message);
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << value;
    EXPECT_THAT(std::string(status.message()),
                AllOf(HasSubstr(cause), HasSubstr('"' + field + '"')))
        << value;
  }
}

}  // namespace
}  // namespace fanout::internal
