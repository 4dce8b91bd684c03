#include "fanout/web/internal/template/builtins/list_view.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "fanout/web/internal/template/builtins/operations.h"

namespace fanout::web::internal::templates {
namespace {

// Reading a view recurses, so a deeper one is copied into a plain list.
constexpr int kDeepestView = 8;

Value element_of_view(const void* address, std::size_t index) {
  const auto& view = object_at<ListView>(address);
  if (view.is_range) return narrow(view.position_of(index));
  const auto position = static_cast<std::size_t>(view.position_of(index));
  return position < view.head_size ? view.head.at(position)
                                   : view.tail.at(position - view.head_size);
}

constexpr Shape kViewShape{
    .kind = Value::Kind::kList,
    .element = &kShape<Value>,
    .size = [](const void* address) { return object_at<ListView>(address).size; },
    .at = element_of_view};

Value make_value(ListView view) {
  return Value::of_shared(std::make_shared<const ListView>(std::move(view)), kViewShape);
}

int depth_of(const Value& list) {
  const ListView* view = as_view(list);
  return view == nullptr ? 0 : view->depth;
}

// A view of a view is the same view with other numbers, and so no deeper.
ListView whole_view(const Value& list) {
  if (const ListView* view = as_view(list)) return *view;
  return {.head = list, .size = size_of(list), .head_size = size_of(list)};
}

}  // namespace

const ListView* as_view(const Value& list) {
  return list.shape() == &kViewShape ? &object_at<ListView>(list.address()) : nullptr;
}

Value view_of_range(absl::int128 first, absl::int128 step, std::size_t size) {
  return make_value({.is_range = true, .first = first, .step = step, .size = size});
}

Value view_of_slice(const Value& list, std::size_t begin, std::size_t end) {
  ListView view = whole_view(list);
  view.first = view.position_of(begin);
  view.size = end - begin;
  return make_value(std::move(view));
}

Value view_in_reverse(const Value& list) {
  ListView view = whole_view(list);
  view.first = view.position_of(view.size) - view.step;
  view.step = -view.step;
  return make_value(std::move(view));
}

Value view_of_both(const Value& head, const Value& tail) {
  ListView view{.head = head,
                .tail = tail,
                .size = size_of(head) + size_of(tail),
                .head_size = size_of(head),
                .depth = 1 + std::max(depth_of(head), depth_of(tail))};
  if (view.depth <= kDeepestView) return make_value(std::move(view));
  std::vector<Value> all;
  all.reserve(view.size);
  for (std::size_t i = 0; i < view.size; ++i) all.push_back(element_of_view(&view, i));
  return all;
}

}  // namespace fanout::web::internal::templates
