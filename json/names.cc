#include "fanout/json/names.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>

#include "fanout/base/ascii.h"

namespace fanout::internal {
namespace {

namespace pb = google::protobuf;

constexpr int kShortEnum = 8;

// In lower case, and with one separator for all.
char fold(char c) { return c == '-' || c == '.' || c == ' ' ? '_' : ascii::to_lower(c); }

// Only between words. At either end it is part of the name, as in "_id" or the grade "A-", and
// between digits it tells 1.10 from 11.0.
bool separates_words(std::string_view name, std::size_t at) {
  if (fold(name[at]) != '_' || at == 0 || at + 1 == name.size()) return false;
  return !ascii::is_digit(name[at - 1]) || !ascii::is_digit(name[at + 1]);
}

// What follows in `name`, if it begins with something similar to `prefix`.
std::optional<std::string_view> after_similar(std::string_view name, std::string_view prefix) {
  std::size_t at = 0;
  for (std::size_t i = 0; i < prefix.size(); ++i) {
    if (separates_words(prefix, i)) continue;
    if (at == name.size() || fold(name[at]) != fold(prefix[i])) return {};
    ++at;
    while (at < name.size() && separates_words(name, at)) ++at;
  }
  return name.substr(at);
}

// A quick test that holds for a letter in either case.
bool alike(char a, char b) { return (a | 0x20) == (b | 0x20); }

bool similar(std::string_view a, std::string_view b) {
  return !a.empty() && !b.empty() && alike(a.back(), b.back()) && after_similar(a, b) == "";
}

// "PAID" of STATUS_PAID, or of ORDER_STATUS_PAID if the enum is Order.Status.
std::string_view without_prefix(const pb::EnumDescriptor& type, std::string_view name) {
  std::optional<std::string_view> rest = after_similar(name, view(type.name()));
  if (!rest && type.containing_type() != nullptr) {
    rest = after_similar(name, view(type.containing_type()->name()));
    if (rest) rest = after_similar(*rest, view(type.name()));
  }
  if (!rest || rest->empty()) return name;
  // The prefix must end a word: that of the enum State is not in STATEMENT.
  return separates_words(name, name.size() - rest->size() - 1) ? *rest : name;
}

template <class Matches>
const pb::EnumValueDescriptor* only_value(const pb::EnumDescriptor& type, Matches matches) {
  const pb::EnumValueDescriptor* found = nullptr;
  for (int i = 0; i < type.value_count(); ++i) {
    const pb::EnumValueDescriptor* value = type.value(i);
    if (!matches(view(value->name()))) continue;
    if (found != nullptr && found->number() != value->number()) return nullptr;
    found = value;
  }
  return found;
}

}  // namespace

FoundField find_field(const pb::Descriptor& type, std::string_view name) {
  if (name.empty()) return {};
  FoundField found;
  int similar_fields = 0;
  for (int i = 0; i < type.field_count(); ++i) {
    const pb::FieldDescriptor& field = *type.field(i);
    // Many names of a reply are unknown to its message, so most fields are ruled out at a glance.
    // A JSON name that the .proto file does not give begins as the field's own does.
    const char first = view(field.name()).front();
    if (!alike(first, name.front()) && first != '_' && !field.has_json_name()) continue;
    if (is_named(field, name)) return {&field, true};
    if (similar(name, view(field.name())) || similar(name, view(field.json_name()))) {
      found.field = ++similar_fields == 1 ? &field : nullptr;
    }
  }
  return found;
}

const pb::EnumValueDescriptor* find_enum_value(const pb::EnumDescriptor& type,
                                               std::string_view name) {
  // Most enums are short, and then a look at each value is quicker than hashing.
  for (int i = 0; i < std::min(type.value_count(), kShortEnum); ++i) {
    if (name == view(type.value(i)->name())) return type.value(i);
  }
  if (const auto* value = type.FindValueByName(std::string(name))) return value;
  if (const auto* value = only_value(type, [&](auto own) { return similar(name, own); })) {
    return value;
  }
  const std::string_view bare = without_prefix(type, name);
  return only_value(type, [&](auto own) { return similar(bare, without_prefix(type, own)); });
}

}  // namespace fanout::internal
