#include "fanout/web/internal/template/builtins/list_filters.h"

#include <algorithm>
#include <iterator>
#include <string>

#include "fanout/web/internal/template/builtins/operations.h"

namespace fanout::web::internal::templates {
namespace {

// As in Jinja's sandbox: a range is made in memory, and its end may be a visitor's number.
constexpr std::size_t kLongestRange = 100'000;

std::vector<Value> elements(const Value& list, std::size_t begin, std::size_t end) {
  std::vector<Value> all;
  for (std::size_t i = begin; i < end; ++i) all.push_back(list.at(i));
  return all;
}
std::vector<Value> elements(const Value& list) { return elements(list, 0, size_of(list)); }

std::int64_t from_start(std::size_t size, const Value& index) {
  if (index.kind() == Value::Kind::kUnsigned) return INT64_MAX;
  return index.as_int() < 0 ? index.as_int() + static_cast<std::int64_t>(size) : index.as_int();
}

template <class Pick>
Value from_entries(const Value& map, Pick pick) {
  std::vector<Value> all;
  if (size_of(map) == 0) return all;
  for (const auto& [key, value] : map.entries()) all.push_back(pick(key, value));
  return all;
}

}  // namespace

std::size_t size_of(const Value& container) {
  return container.kind() == Value::Kind::kNull ? 0 : container.size();
}

std::optional<std::size_t> index_within(std::size_t size, const Value& index) {
  const std::int64_t at = from_start(size, index);
  if (at < 0 || std::cmp_greater_equal(at, size)) return std::nullopt;
  return at;
}

std::pair<std::size_t, std::size_t> slice_bounds(std::size_t size, const Value& first,
                                                 const Value& last) {
  const auto limit = static_cast<std::int64_t>(size);
  const auto begin = std::clamp<std::int64_t>(from_start(size, first), 0, limit);
  return {begin, std::clamp(from_start(size, last), begin, limit)};
}

Value element_at(const Value& list, const Value& index) {
  const std::optional<std::size_t> at = index_within(size_of(list), index);
  return at ? list.at(*at) : Value();
}

Value sliced(Arguments arguments) {
  const auto [begin, end] = slice_bounds(size_of(arguments[0]), arguments[1], arguments[2]);
  return elements(arguments[0], begin, end);
}

Value concatenated(Arguments arguments) {
  std::vector<Value> all = elements(arguments[0]);
  std::ranges::move(elements(arguments[1]), std::back_inserter(all));
  return all;
}

Value reversed(Arguments arguments) {
  std::vector<Value> all = elements(arguments[0]);
  std::ranges::reverse(all);
  return all;
}

Value batched(Arguments arguments) {
  if (arguments[1].as_int() < 1) throw ValueError("a batch has at least one element");
  const std::size_t size = size_of(arguments[0]);
  const std::size_t each = arguments[1].as_unsigned();
  std::vector<Value> batches;
  for (std::size_t begin = 0; begin < size; begin += each) {
    batches.emplace_back(elements(arguments[0], begin, std::min(size, begin + each)));
  }
  return batches;
}

Value is_among(Arguments arguments) {
  for (std::size_t i = 0, size = size_of(arguments[1]); i < size; ++i) {
    if (std::is_eq(compare(arguments[0], arguments[1].at(i)))) return true;
  }
  return false;
}

Value join(Arguments arguments) {
  const std::string separator = text_of(arguments[1]);
  std::string text;
  Digits digits;
  for (std::size_t i = 0, size = size_of(arguments[0]); i < size; ++i) {
    if (i > 0) text += separator;
    text += text_of(arguments[0].at(i), digits);
  }
  return text;
}

Value sum(Arguments arguments) {
  Value total = 0;
  for (const Value& element : elements(arguments[0])) {
    if (element.kind() == Value::Kind::kNull) throw ValueError("an element is undefined");
    total = calculate('+', total, element);
  }
  return total;
}

Value range(const Value& start, const Value& stop, const Value& step) {
  if (!is_true(step)) throw ValueError("the step of a range cannot be zero");
  const std::partial_ordering onward = compare(0, step);
  std::vector<Value> all;
  for (Value next = start; compare(next, stop) == onward; next = calculate('+', next, step)) {
    if (all.size() == kLongestRange) throw ValueError("a range has at most 100,000 numbers");
    all.push_back(next);
  }
  return all;
}

Value make_pair(const Value& first, const Value& second) {
  return Value::view({{"0", first}, {"1", second}});
}

std::vector<Value> sorted(const Value& pairs, bool descending, bool case_sensitive) {
  std::vector<std::pair<Value, std::size_t>> keys;
  for (const Value& pair : elements(pairs)) {
    Value key = pair.at(0);
    if (key.kind() == Value::Kind::kNull || !std::is_eq(compare(key, key))) {
      throw ValueError("an undefined value, or nan, has no place in an order");
    }
    if (key.kind() >= Value::Kind::kString && !case_sensitive)
      key = change_case(key.text(), Case::kLower);
    keys.emplace_back(std::move(key), keys.size());
  }
  std::ranges::sort(keys, [&](const auto& a, const auto& b) {
    const std::partial_ordering order = compare(a.first, b.first);
    return std::is_eq(order) ? a.second < b.second : std::is_gt(order) == descending;
  });
  std::vector<Value> all;
  all.reserve(keys.size());
  for (const auto& key : keys) all.push_back(pairs.at(key.second).at(1));
  return all;
}

Value items(Arguments arguments) { return from_entries(arguments[0], make_pair); }

Value keys(Arguments arguments) {
  return from_entries(arguments[0], [](const Value& key, const Value& /*value*/) { return key; });
}

Value values(Arguments arguments) {
  return from_entries(arguments[0], [](const Value& /*key*/, const Value& value) { return value; });
}

}  // namespace fanout::web::internal::templates
