#pragma once

#include <source_location>
#include <string_view>
#include <utility>

#include "fanout/proxy/internal/state.h"

namespace fanout::internal::cache {

// A result that the cache settles by hand. Askers get only those that have settled.
class SharedResult final : public State {
 public:
  explicit SharedResult(const std::source_location& origin) : State(nullptr, origin) {}

  using State::begin_span;
  using State::publish_failure;
  using State::publish_result_of;

  void cancel() override {}
};

inline Handle failed_with(FailurePtr failure, const std::source_location& place) {
  auto* state = new SharedResult(place);
  Handle handle(state);
  state->publish_failure(std::move(failure));
  return handle;
}

// A settled state of its own for `value`, which is a span called `name` if `parent` is traced.
inline Handle alias_of(Handle value, const std::source_location& place, const SpanRef& parent = {},
                       std::string_view name = {}) {
  auto* alias = new SharedResult(place);
  Handle handle(alias);
  alias->begin_span(parent, Trace::Span::Kind::kCache, name);
  alias->publish_result_of(std::move(value));
  return handle;
}

}  // namespace fanout::internal::cache
