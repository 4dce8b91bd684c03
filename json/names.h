#pragma once

#include <google/protobuf/descriptor.h>

#include <algorithm>
#include <string_view>

// Finds what a name in JSON stands for. Each gives null if there is no such thing.
//
// Two names are similar if they differ only in case, and in the `_`, `-`, `.` or space between
// words: sold_out, SoldOut and sold-out. A name that is similar to two things stands for neither.
namespace fanout::internal {

// Descriptors give a std::string or an absl::string_view, by version.
std::string_view view(const auto& name) { return {name.data(), name.size()}; }

struct FoundField {
  const google::protobuf::FieldDescriptor* field = nullptr;
  bool is_exact = false;
};

inline bool is_named(const google::protobuf::FieldDescriptor& field, std::string_view name) {
  return name == view(field.json_name()) || name == view(field.name());
}

// By its own name or its JSON name, or else by a similar one.
FoundField find_field(const google::protobuf::Descriptor& type, std::string_view name);

// Members mostly come in the order of their fields, with a few left out. So this first tries those
// from the index `expected`.
inline FoundField find_field(const google::protobuf::Descriptor& type, std::string_view name,
                             int expected) {
  constexpr int kNearby = 4;
  for (int i = expected; i < std::min(expected + kNearby, type.field_count()); ++i) {
    if (is_named(*type.field(i), name)) return {type.field(i), true};
  }
  return find_field(type, name);
}

// By its name, or else a similar one, or else one that is similar but for the enum's own name in
// front, as in STOCK_SOLD_OUT.
const google::protobuf::EnumValueDescriptor* find_enum_value(
    const google::protobuf::EnumDescriptor& type, std::string_view name);

}  // namespace fanout::internal
