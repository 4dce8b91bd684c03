#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "fanout/json/reader.h"
#include "fanout/json/slot.h"

// Reflection fills a map as a list of entries, in which a key can stand twice. C++ would then see
// the last of them, and a reader by reflection both.
namespace fanout::internal {

struct MapEntryNote {
  std::uint64_t key;  // As map_key_number() gives it.
  int index;
  bool has_value;
};

// A key of an integer or bool type as a number, and the hash of a string.
std::uint64_t map_key_number(const JsonReader& reader, const FieldSlot& key, std::string_view text);

// Leaves the last entry of each key in `map`, if it has a value. `notes` has one for each entry.
void keep_last_entries(const FieldSlot& map, std::span<MapEntryNote> notes);

}  // namespace fanout::internal
