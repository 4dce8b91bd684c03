// The JSON parser against Protocol Buffers' own, which is the laxer about syntax. Whatever both
// accept must mean the same, and whatever protobuf prints and reads back must be accepted.

#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/message_differencer.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "fanout/json/parse.h"
#include "tests/fuzz/property.h"
#include "tests/json/parsed.pb.h"

namespace {

namespace util = google::protobuf::util;
using fanout::internal::parse_json;
using fanout::test::require;

// False also where protobuf is known to be wrong: it reads -0 as an integer, and loses the sign.
bool parse_with_protobuf(const std::string& text, parsed::All& message) {
  for (std::size_t at = text.find("-0"); at != std::string::npos; at = text.find("-0", at + 1)) {
    if (std::string_view(",]} \t\r\n").find(text[at + 2]) != std::string_view::npos) return false;
  }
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
  if (!parse_with_protobuf(printed, theirs)) return 0;
  require(parse_json(printed, ours).ok() && same(ours, theirs));
  return 0;
}
