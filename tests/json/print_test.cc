#include "fanout/json/print.h"

#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/message_differencer.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>
#include <random>

#include "fanout/base/json_text.h"
#include "tests/json/parsed.pb.h"

namespace fanout::internal {
namespace {

namespace pb = google::protobuf;

std::string ours(const pb::Message& message, bool defaults = false) {
  std::string json;
  print_json(json, message, {.print_defaults = defaults});
  return json;
}

std::string theirs(const pb::Message& message, bool defaults = false) {
  pb::util::JsonPrintOptions options;
#if GOOGLE_PROTOBUF_VERSION >= 5026000
  options.always_print_fields_with_no_presence = defaults;
#else
  options.always_print_primitive_fields = defaults;
#endif
  std::string json;
  EXPECT_TRUE(pb::util::MessageToJsonString(message, &json, options).ok());
  return json;
}

// Whether two texts hold the same, in whatever order their members stand.
bool same_json(const std::string& a, const std::string& b) {
  pb::Value first;
  pb::Value second;
  return pb::util::JsonStringToMessage(a, &first).ok() &&
         pb::util::JsonStringToMessage(b, &second).ok() &&
         pb::util::MessageDifferencer::Equals(first, second);
}

TEST(PrintJson, AProto2FieldThatIsNotSetIsLeftOutEvenWithDefaults) {
  pb::EnumValueDescriptorProto value;
  value.set_number(0);
  EXPECT_EQ(ours(value, /*defaults=*/true), R"({"number":0})");
}

class Generator {
 public:
  // With `one_key`, no map has two entries, so that only one order is right.
  Generator(unsigned seed, bool one_key) : random_(seed), one_key_(one_key) {}

  void fill(parsed::All& all, int depth) {
    if (maybe()) all.set_i32(static_cast<std::int32_t>(bits()));
    if (maybe()) all.set_i64(static_cast<std::int64_t>(bits()));
    if (maybe()) all.set_u32(bits());
    if (maybe()) all.set_u64(bits());
    if (maybe()) all.set_d(maybe() ? std::bit_cast<double>(random_()) : decimal());
    if (maybe())
      all.set_f(maybe() ? std::bit_cast<float>(static_cast<std::uint32_t>(random_()))
                        : static_cast<float>(decimal()));
    all.set_b(maybe());
    if (maybe()) all.set_s(text());
    if (maybe()) all.set_raw(text() + "\xff\xfe");
    if (maybe()) all.set_colour(colour());
    if (maybe()) all.set_two_words(static_cast<int>(below(2)));
    if (maybe()) all.set_renamed(text());
    while (maybe()) all.add_numbers(static_cast<std::int64_t>(bits()));
    while (maybe()) all.add_colours(colour());
    for (auto n = keys(); n > 0; --n)
      (*all.mutable_by_number())[static_cast<int>(bits())] = colour();
    for (auto n = keys(); n > 0; --n) (*all.mutable_by_flag())[maybe()] = text();
    if (maybe()) all.set_left(text());
    fill_well_known(all);
    if (depth == 0) return;
    if (maybe()) fill(*all.mutable_child(), depth - 1);
    if (maybe()) fill(*all.mutable_right(), depth - 1);
    while (maybe()) fill(*all.add_children(), depth - 1);
    for (auto n = keys(); n > 0; --n) fill((*all.mutable_by_name())[text()], depth - 1);
  }

 private:
  void fill_well_known(parsed::All& all) {
    if (maybe()) fill(*all.mutable_value());
    if (maybe()) fill((*all.mutable_object()->mutable_fields())[text()]);
    while (maybe()) fill(*all.mutable_list()->add_values());
    if (maybe()) {
      all.mutable_time()->set_seconds(below(315'537'897'600) - 62'135'596'800);
      all.mutable_time()->set_nanos(nanos());
    }
    if (maybe()) {
      const int sign = maybe() ? -1 : 1;
      all.mutable_length()->set_seconds(sign * below(maybe() ? 2 : 315'576'000'000));
      all.mutable_length()->set_nanos(sign * nanos());
    }
    while (maybe()) all.mutable_mask()->add_paths("child.two_words");
    if (below(10) == 0) {
      EXPECT_TRUE(all.mutable_any()->PackFrom(all.time()));
    }
    if (maybe()) all.mutable_boxed()->set_value(static_cast<std::int64_t>(bits()));
    if (maybe()) all.mutable_boxed_text()->set_value(text());
  }

  void fill(pb::Value& value) {
    value.set_null_value(pb::NULL_VALUE);
    if (maybe()) value.set_number_value(decimal());
    if (maybe()) value.set_string_value(text());
    if (maybe()) value.set_bool_value(maybe());
    if (maybe()) fill(*value.mutable_list_value()->add_values());
    if (maybe()) fill((*value.mutable_struct_value()->mutable_fields())[text()]);
  }

  std::int64_t below(std::uint64_t bound) { return static_cast<std::int64_t>(random_() % bound); }
  bool maybe() { return below(3) == 0; }
  std::int64_t keys() { return below(one_key_ ? 2 : 3); }
  std::uint64_t bits() {
    const std::int64_t shift = below(64);
    return random_() >> shift;
  }
  parsed::All::Colour colour() { return static_cast<parsed::All::Colour>(below(3)); }
  double decimal() {
    const auto digits = static_cast<double>(bits());
    return digits / std::pow(10, below(20));
  }
  int nanos() {
    constexpr std::array kUnits = {1, 1'000, 1'000'000, 1'000'000'000};
    const int unit = kUnits.at(below(kUnits.size()));
    return static_cast<int>(below(1'000'000'000)) / unit * unit;
  }
  std::string text() {
    constexpr std::array kPieces = {"a",      "sixteen plain bytes",
                                    "\"",     "\\",
                                    "/",      "<>&'",
                                    "\n\t\b", "\x01\x7f",
                                    "é",      "茶",
                                    "😀",     "\u2028",
                                    "\u0085", "{,"};
    std::string text;
    for (auto n = below(6); n > 0; --n) text += kPieces.at(below(kPieces.size()));
    return text;
  }

  std::mt19937_64 random_;
  bool one_key_;
};

TEST(PrintJson, GivesTheBytesThatProtocolBuffersGives) {
  for (unsigned seed = 0; seed < 1000; ++seed) {
    parsed::All all;
    Generator(seed, /*one_key=*/true).fill(all, 1);
    ASSERT_EQ(ours(all), theirs(all)) << "seed " << seed;
  }
}

TEST(PrintJson, GivesTheSameMembersWithDefaultsAndLargerMaps) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    parsed::All all;
    Generator(seed, /*one_key=*/false).fill(all, 2);
    ASSERT_PRED2(same_json, ours(all, true), theirs(all, true)) << "seed " << seed;
  }
}

TEST(PrintJson, SpellsTheEdgesOfNumbersAsProtocolBuffersDoes) {
  using Limits = std::numeric_limits<double>;
  for (const double number :
       {Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN(), -0.0, Limits::denorm_min(),
        1e-3, 1e-4, 1e-5, 999'999.0, 1e6, 1e14, 1e15, 1.0 / 3, -12.5}) {
    parsed::All all;
    all.set_d(number);
    all.set_f(static_cast<float>(number));
    EXPECT_EQ(ours(all), theirs(all));
  }
}

TEST(PrintJson, RefusesWhatTheMappingCannotHold) {
  std::array<parsed::All, 4> messages;
  messages[0].mutable_time()->set_nanos(-1);
  messages[1].mutable_length()->set_seconds(1);
  messages[1].mutable_length()->set_nanos(-1);
  messages[2].mutable_any()->set_type_url("type.googleapis.com/no.Such");
  messages[2].mutable_any()->set_value("\x08\x01");
  parsed::All* deep = &messages[3];
  for (int i = 0; i < 200; ++i) deep = deep->mutable_child();
  for (const parsed::All& all : messages) EXPECT_THROW(ours(all), std::runtime_error);
}

TEST(JsonText, ReplacesInvalidUtf8) {
  std::string json;
  append_json_string(json, "a\xff\xe8\x8c\"");
  EXPECT_EQ(json, "\"a\uFFFD\uFFFD\\\"\"");
}

}  // namespace
}  // namespace fanout::internal
