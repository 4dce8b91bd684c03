#pragma once

#include <absl/numeric/int128.h>

#include <cstddef>

#include "fanout/web/value.h"

namespace fanout::web::internal::templates {

// An undefined list or map is an empty one.
inline std::size_t size_of(const Value& container) {
  return container.kind() == Value::Kind::kNull ? 0 : container.size();
}

// A list that works out each element when it is read. A slice, a reversal, the sum of two lists and
// a range are all views, and so take no time to make.
struct ListView {
  // Element i is at position first + i * step of `head` followed by `tail`, where the step is 1 or
  // -1. In a range, the position is itself the element.
  Value head{};
  Value tail{};
  bool is_range = false;
  absl::int128 first = 0;
  absl::int128 step = 1;
  std::size_t size = 0;

  std::size_t head_size = 0;
  int depth = 1;  // Of views inside views.

  [[nodiscard]] absl::int128 position_of(std::size_t index) const { return first + (step * index); }
};

// Null unless `list` was made by one of the functions below.
const ListView* as_view(const Value& list);

Value view_of_range(absl::int128 first, absl::int128 step, std::size_t size);
Value view_of_slice(const Value& list, std::size_t begin, std::size_t end);
Value view_in_reverse(const Value& list);
Value view_of_both(const Value& head, const Value& tail);

}  // namespace fanout::web::internal::templates
