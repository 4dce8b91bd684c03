// The JSON parser against Protocol Buffers' own, which is the laxer about syntax. Whatever both
// accept must mean the same, and whatever protobuf prints must be read back as it was.

#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/message_differencer.h>

#include <cstddef>
#include <cstdint>
#include <string>

#include "fanout/json/parse.h"
#include "tests/fuzz/property.h"
#include "tests/json/parsed.pb.h"

namespace {

namespace util = google::protobuf::util;
using fanout::internal::parse_json;
using fanout::test::require;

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
  if (util::JsonStringToMessage(text, &theirs).ok()) require(same(ours, theirs));

  std::string printed;
  if (!util::MessageToJsonString(ours, &printed).ok()) return 0;
  parsed::All again;
  require(parse_json(printed, again).ok() && same(ours, again));
  return 0;
}
