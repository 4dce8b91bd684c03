#include "fanout/web/internal/template/builtins/list_filters.h"

#include <absl/numeric/int128.h>

#include <algorithm>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "fanout/web/internal/template/builtins/list_view.h"
#include "fanout/web/internal/template/builtins/operations.h"
#include "fanout/web/internal/template/builtins/search.h"
#include "fanout/web/internal/template/unicode.h"

namespace fanout::web::internal::templates {
namespace {

// As in Jinja's sandbox: the end of a range may be a visitor's number.
constexpr int kLongestRange = 100'000;

std::int64_t from_start(std::int64_t size, const Value& index) {
  return as_index(index) < 0 ? as_index(index) + size : as_index(index);
}

Value key_at(const Value& keys, std::size_t index, bool case_sensitive) {
  Value key = scalar_at(keys, index);
  if (is_text(key) && !case_sensitive) key = to_lower(key.text());
  if (is_undefined(key) && keys.size() > 1) {
    throw ValueError("an undefined value has no place in an order");
  }
  return key;
}

// The first element whose key no later one is `better` than.
Value best_element(Inputs inputs, std::partial_ordering better) {
  const std::size_t size = size_of(inputs[0]);
  if (size == 0) return {};
  const bool case_sensitive = is_true(inputs[2]);
  std::size_t best = 0;
  Value best_key = key_at(inputs[1], 0, case_sensitive);
  for (std::size_t i = 1; i < size; ++i) {
    Value key = key_at(inputs[1], i, case_sensitive);
    if (compare(key, best_key) != better) continue;
    best = i;
    best_key = std::move(key);
  }
  return inputs[0].at(best);
}

template <class Pick>
Value from_entries(Inputs inputs, std::optional<Value> Digest::* member, Pick pick) {
  return inputs.digests.once(inputs[0], member, [&] {
    std::vector<Value> all;
    if (is_undefined(inputs[0])) return Value(std::move(all));
    for (auto& [key, value] : inputs[0].entries()) all.push_back(pick(key, value));
    return Value(std::move(all));
  });
}

}  // namespace

Value element_at(const Value& list, const Value& index) {
  if (is_undefined(index)) return {};
  const auto size = static_cast<std::int64_t>(size_of(list));
  const std::int64_t at = from_start(size, index);
  return at >= 0 && at < size ? list.at(at) : Value();
}

Value slice_of_list(Inputs inputs) {
  const auto size = static_cast<std::int64_t>(size_of(inputs[0]));
  const auto begin = std::clamp<std::int64_t>(from_start(size, inputs[1]), 0, size);
  return view_of_slice(inputs[0], begin, std::clamp(from_start(size, inputs[2]), begin, size));
}

void check_batch_size(const Value& size) {
  if (as_index(size) < 1) throw ValueError("a batch has at least one element");
}

Value batched(Inputs inputs) {
  check_batch_size(inputs[1]);
  const std::size_t size = size_of(inputs[0]);
  const std::size_t each = as_index(inputs[1]);
  std::vector<Value> batches;
  for (std::size_t begin = 0; begin < size; begin += each) {
    batches.push_back(view_of_slice(inputs[0], begin, std::min(size, begin + each)));
  }
  return batches;
}

void check_range_step(const Value& step) {
  if (!is_true(step)) throw ValueError("the step of a range cannot be zero");
}

Value range(const Value& start, const Value& stop, const Value& step) {
  check_range_step(step);
  const absl::int128 direction = widen(step) < 0 ? -1 : 1;
  const absl::int128 distance = (widen(stop) - widen(start)) * direction;
  const absl::int128 size = distance <= 0 ? 0 : ((distance - 1) / (widen(step) * direction)) + 1;
  if (size > kLongestRange) throw ValueError("a range has at most 100,000 numbers");
  return view_of_range(widen(start), widen(step), static_cast<std::size_t>(size));
}

Value join(Inputs inputs) {
  const std::string separator = text_of(inputs[1]);
  std::string text;
  Digits digits;
  for (std::size_t i = 0, size = size_of(inputs[0]); i < size; ++i) {
    if (i > 0) text += separator;
    text += text_of(scalar_at(inputs[0], i), digits);
  }
  return text;
}

Value sum(Inputs inputs) {
  return inputs.digests.once(inputs[0], &Digest::sum, [&] {
    // As in Python, the sum is exact up to the first float.
    absl::int128 whole = 0;
    std::optional<double> real;
    for (std::size_t i = 0, size = size_of(inputs[0]); i < size; ++i) {
      const Value element = scalar_at(inputs[0], i);
      if (is_undefined(element)) throw ValueError("an element is undefined");
      if (!real && is_integer(element)) {
        whole += widen(element);
      } else {
        real = (real ? *real : to_double(narrow(whole))) + to_double(element);
      }
    }
    return real ? Value(*real) : narrow(whole);
  });
}

Value sorted(Inputs inputs) {
  const std::size_t size = size_of(inputs[0]);
  const bool descending = is_true(inputs[2]);
  std::vector<Value> keys;
  keys.reserve(size);
  for (std::size_t i = 0; i < size; ++i) keys.push_back(key_at(inputs[1], i, is_true(inputs[3])));
  std::vector<std::size_t> order(size);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](std::size_t a, std::size_t b) {
    const std::partial_ordering ordering = compare(keys[a], keys[b]);
    if (std::is_lt(ordering)) return !descending;
    if (std::is_gt(ordering)) return descending;
    return std::pair(is_nan(keys[a]), a) < std::pair(is_nan(keys[b]), b);  // So nan goes last.
  });
  std::vector<Value> all;
  all.reserve(size);
  for (const std::size_t index : order) all.push_back(inputs[0].at(index));
  return all;
}

Value least(Inputs inputs) { return best_element(inputs, std::partial_ordering::less); }
Value greatest(Inputs inputs) { return best_element(inputs, std::partial_ordering::greater); }

Value items(Inputs inputs) {
  return from_entries(inputs, &Digest::items, [](const Value& key, const Value& value) {
    return Value::view({{"0", key}, {"1", value}});
  });
}

Value keys(Inputs inputs) {
  return from_entries(inputs, &Digest::keys, [](const Value& key, const Value&) { return key; });
}

Value values(Inputs inputs) {
  return from_entries(inputs, &Digest::values,
                      [](const Value&, const Value& value) { return value; });
}

}  // namespace fanout::web::internal::templates
