#include "fanout/json/slot.h"

#include <absl/strings/escaping.h>

#include <cstdint>
#include <string>

#include "fanout/base/text.h"
#include "fanout/json/numbers.h"

namespace fanout::internal {
namespace {

using Field = google::protobuf::FieldDescriptor;
using R = google::protobuf::Reflection;

std::string to_bytes(const JsonReader& reader, std::string_view text) {
  std::string bytes;
  if (!absl::Base64Unescape(to_absl(text), &bytes) &&
      !absl::WebSafeBase64Unescape(to_absl(text), &bytes)) {
    reader.fail("expected base64");
  }
  return bytes;
}

}  // namespace

void FieldSlot::store_scalar(const JsonReader& reader, std::string_view text) const {
  switch (field.cpp_type()) {
    case Field::CPPTYPE_INT32:
      return store(&R::SetInt32, &R::AddInt32, to_integer<std::int32_t>(reader, text));
    case Field::CPPTYPE_INT64:
      return store(&R::SetInt64, &R::AddInt64, to_integer<std::int64_t>(reader, text));
    case Field::CPPTYPE_UINT32:
      return store(&R::SetUInt32, &R::AddUInt32, to_integer<std::uint32_t>(reader, text));
    case Field::CPPTYPE_UINT64:
      return store(&R::SetUInt64, &R::AddUInt64, to_integer<std::uint64_t>(reader, text));
    case Field::CPPTYPE_DOUBLE:
      return store(&R::SetDouble, &R::AddDouble, to_floating<double>(reader, text));
    case Field::CPPTYPE_FLOAT:
      return store(&R::SetFloat, &R::AddFloat, to_floating<float>(reader, text));
    case Field::CPPTYPE_BOOL:
      if (text != "true" && text != "false") reader.fail("expected true or false");
      return store(&R::SetBool, &R::AddBool, text == "true");
    default:
      return store<std::string>(
          &R::SetString, &R::AddString,
          field.type() == Field::TYPE_BYTES ? to_bytes(reader, text) : std::string(text));
  }
}

void FieldSlot::store_default(const JsonReader& reader) const {
  switch (field.cpp_type()) {
    case Field::CPPTYPE_MESSAGE:
      new_message();
      return;
    case Field::CPPTYPE_ENUM:
      return store(&R::SetEnumValue, &R::AddEnumValue, field.enum_type()->value(0)->number());
    case Field::CPPTYPE_STRING:
      return store_scalar(reader, "");
    case Field::CPPTYPE_BOOL:
      return store_scalar(reader, "false");
    default:
      return store_scalar(reader, "0");
  }
}

}  // namespace fanout::internal
