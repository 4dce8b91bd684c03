#include "fanout/json/map_entries.h"

#include <absl/hash/hash.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>

#include "fanout/json/numbers.h"

namespace fanout::internal {

using Field = google::protobuf::FieldDescriptor;

std::uint64_t map_key_number(const JsonReader& reader, const FieldSlot& key,
                             std::string_view text) {
  if (key.field.cpp_type() == Field::CPPTYPE_STRING) return absl::Hash<std::string_view>()(text);
  if (key.field.cpp_type() == Field::CPPTYPE_BOOL) return text == "true" ? 1 : 0;
  return text.starts_with('-') ? to_integer<std::int64_t>(reader, text)
                               : to_integer<std::uint64_t>(reader, text);
}

void keep_last_entries(const FieldSlot& map, std::span<MapEntryNote> notes) {
  // Strings are compared only where their hashes are equal.
  const auto text_of = [&](const MapEntryNote& note) {
    const Field* key = map.field.message_type()->field(0);
    if (key->cpp_type() != Field::CPPTYPE_STRING) return std::string();
    const auto& entry = map.reflection.GetRepeatedMessage(map.message, &map.field, note.index);
    return entry.GetReflection()->GetString(entry, key);
  };
  std::ranges::sort(notes, [&](const MapEntryNote& a, const MapEntryNote& b) {
    if (a.key != b.key) return a.key < b.key;
    return std::pair(text_of(a), a.index) < std::pair(text_of(b), b.index);
  });
  for (std::size_t i = 1; i < notes.size(); ++i) {
    MapEntryNote& earlier = notes[i - 1];
    if (earlier.key == notes[i].key && text_of(earlier) == text_of(notes[i])) {
      earlier.has_value = false;
    }
  }
  if (std::ranges::all_of(notes, &MapEntryNote::has_value)) return;

  std::ranges::sort(notes, {}, &MapEntryNote::index);
  int kept = 0;
  for (const MapEntryNote& note : notes) {
    if (note.has_value) map.reflection.SwapElements(&map.message, &map.field, kept++, note.index);
  }
  for (int size = static_cast<int>(notes.size()); size > kept; --size) {
    map.reflection.RemoveLast(&map.message, &map.field);
  }
}

}  // namespace fanout::internal
