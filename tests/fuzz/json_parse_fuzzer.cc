// The JSON parser against Protocol Buffers' own, which is the laxer about syntax. Whatever both
// accept must mean the same, apart from what tests/json/differential_test.cc lists, and whatever
// protobuf prints and reads back must be accepted.

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/message_differencer.h>

#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "fanout/json/parse.h"
#include "fanout/json/reader.h"
#include "tests/fuzz/property.h"
#include "tests/json/parsed.pb.h"

namespace {

namespace util = google::protobuf::util;
using fanout::internal::JsonReader;
using fanout::internal::parse_json;
using fanout::test::require;

// Protobuf reads these through a double.
bool may_be_beyond_doubles(std::string_view number) {
  return number.size() > 15 || number.find_first_of("eE") != std::string_view::npos;
}

// Whether the next value has a null, a long number, a mask, or one name twice in an object.
bool may_differ(JsonReader& reader) {
  bool found = false;
  std::set<std::string> names;
  switch (reader.peek()) {
    case JsonReader::Kind::kObject:
      reader.read_object([&](std::string_view name) {
        found |= name == "mask" || !names
                                        .insert(absl::StrReplaceAll(
                                            absl::AsciiStrToLower(std::string(name)), {{"_", ""}}))
                                        .second;
        found |= may_differ(reader);
      });
      return found;
    case JsonReader::Kind::kArray:
      reader.read_array([&] { found |= may_differ(reader); });
      return found;
    case JsonReader::Kind::kNumber:
      return may_be_beyond_doubles(reader.read_number());
    default:
      return reader.skip() == "null";
  }
}

// False also where we mean to differ, and where protobuf is known to be wrong: it reads -0 as an
// integer, and loses the sign. `text` is valid JSON.
bool parse_with_protobuf(const std::string& text, parsed::All& message) {
  if (JsonReader reader(text); may_differ(reader)) return false;
  for (std::size_t at = text.find("-0"); at != std::string::npos; at = text.find("-0", at + 1)) {
    if (std::string_view(",]} \t\r\n").find(text[at + 2]) != std::string_view::npos) return false;
  }
  message.Clear();
  return util::JsonStringToMessage(text, &message).ok();
}

bool same(const parsed::All& a, const parsed::All& b) {
  // Protobuf rounds a float twice, through a double.
  util::DefaultFieldComparator comparator;
  comparator.set_treat_nan_as_equal(true);
  comparator.set_float_comparison(util::DefaultFieldComparator::APPROXIMATE);
  util::MessageDifferencer differencer;
  differencer.set_field_comparator(&comparator);
  return differencer.Compare(a, b);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string text = "{" + std::string(reinterpret_cast<const char*>(data), size) + "}";
  parsed::All ours;
  parse_json(text, ours, {.ignore_unknown_fields = true}).IgnoreError();
  if (!parse_json(text, ours).ok()) return 0;

  parsed::All theirs;
  if (parse_with_protobuf(text, theirs)) require(same(ours, theirs));

  std::string printed;
  if (!util::MessageToJsonString(ours, &printed).ok()) return 0;
  // Protobuf cannot read back every FieldMask that it prints, so it is the judge here too.
  if (!util::JsonStringToMessage(printed, &theirs).ok()) return 0;
  require(parse_json(printed, ours).ok());
  if (parse_with_protobuf(printed, theirs)) require(same(ours, theirs));
  return 0;
}
