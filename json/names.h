#pragma once

#include <google/protobuf/descriptor.h>

#include <string_view>

// Finds what a name in JSON stands for. Each gives null if there is no such thing.
//
// Two names are similar if they differ only in case, and in the `_`, `-`, `.` or space between
// words: sold_out, SoldOut and sold-out. A name that is similar to two things stands for neither.
namespace fanout::internal {

// Descriptors give a std::string or an absl::string_view, by version.
std::string_view view(const auto& name) { return {name.data(), name.size()}; }

// By its own name or its JSON name. Members mostly come in the order of their fields, so the search
// begins at the index `first`.
inline const google::protobuf::FieldDescriptor* find_field(const google::protobuf::Descriptor& type,
                                                           std::string_view name, int first) {
  const int count = type.field_count();
  for (int i = first; i < first + count; ++i) {
    const auto* field = type.field(i < count ? i : i - count);
    if (name == view(field->json_name()) || name == view(field->name())) return field;
  }
  return nullptr;
}

const google::protobuf::FieldDescriptor* find_similar_field(
    const google::protobuf::Descriptor& type, std::string_view name);

// By its name, or else a similar one, or else one that is similar but for the enum's own name in
// front, as in STOCK_SOLD_OUT.
const google::protobuf::EnumValueDescriptor* find_enum_value(
    const google::protobuf::EnumDescriptor& type, std::string_view name);

}  // namespace fanout::internal
