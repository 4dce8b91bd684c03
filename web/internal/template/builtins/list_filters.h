#pragma once

#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "fanout/web/internal/template/function.h"
#include "fanout/web/value.h"

// What the builtins do to lists and maps; builtins.cc has the arguments of each. An undefined list
// or map is an empty one.
namespace fanout::web::internal::templates {

std::size_t size_of(const Value& container);

// As in Python, a negative index counts from the end, and a slice stops at the ends.
std::optional<std::size_t> index_within(std::size_t size, const Value& index);
std::pair<std::size_t, std::size_t> slice_bounds(std::size_t size, const Value& first,
                                                 const Value& last);
Value element_at(const Value& list, const Value& index);
Value sliced(Arguments arguments);

Value concatenated(Arguments arguments);
Value reversed(Arguments arguments);
Value batched(Arguments arguments);
Value is_among(Arguments arguments);
Value join(Arguments arguments);
Value sum(Arguments arguments);
Value range(const Value& start, const Value& stop, const Value& step);

Value make_pair(const Value& first, const Value& second);

// The second of each pair, in the order of the first. Equal keys keep their order.
std::vector<Value> sorted(const Value& pairs, bool descending, bool case_sensitive);

Value items(Arguments arguments);
Value keys(Arguments arguments);
Value values(Arguments arguments);

}  // namespace fanout::web::internal::templates
