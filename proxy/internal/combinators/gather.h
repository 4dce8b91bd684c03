#pragma once

#include <algorithm>  // For the concepts of ranges: <ranges> is slow to compile.
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <source_location>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "fanout/proxy/internal/continuation.h"
#include "fanout/proxy/internal/operation.h"

namespace fanout::internal {

// What a combinator waits for.
struct Goal {
  enum class Kind : std::uint8_t {
    kAllSucceed,   // The results come in the order given.
    kAllSettle,    // Likewise.
    kSomeSucceed,  // The first `count`, in the order in which they succeeded.
  };

  Kind kind;
  std::size_t count = 0;
};

// all, all_settled, any and quorum, apart from the types.
class GatherCore : public Operation {
 public:
  // In place of launch(). With nothing to wait for it settles at once, on any thread.
  Handle begin_gathering();

  void list_blockers(std::vector<State*>& blockers) const final;

 protected:
  GatherCore(std::vector<Handle> sources, Goal goal, const std::source_location& origin);

  // Makes the value of `results`, and returns where it is stored.
  virtual void* combine(std::span<Handle> results) = 0;

 private:
  void start() final;
  void input_settled(std::size_t index) final;
  void clean_up() final;
  void reach_goal();

  std::vector<Input> inputs_;
  const Goal::Kind kind_;
  std::size_t needed_;                 // How many more inputs must count towards the goal.
  std::size_t failures_left_;          // How many more may fail.
  std::vector<std::size_t> winners_;   // For kSomeSucceed.
  std::shared_ptr<ScopeState> scope_;  // Likewise.
  FailurePtr first_failure_;
};

template <class T, class Combine>
class Gather final : public GatherCore {
 public:
  Gather(std::vector<Handle> sources, Goal goal, Combine function,
         const std::source_location& origin)
      : GatherCore(std::move(sources), goal, origin), combine_(std::move(function)) {}

 private:
  void* combine(std::span<Handle> results) override {
    if constexpr (std::is_void_v<T>) {
      return &value_.emplace();
    } else {
      return &value_.emplace(combine_(results));
    }
  }

  Combine combine_;
  std::optional<Stored<T>> value_;
};

// The arguments of a combinator. Those that were temporaries bring their tasks along.
struct Sources {
  template <class T>
  void add(const Proxy<T>& proxy) {
    handles.push_back(Access::handle(proxy));
  }
  template <class T>
  void add(Proxy<T>&& proxy) {
    tasks.take_over(Access::tasks(proxy));
    handles.push_back(Access::handle(std::move(proxy)));
  }

  OwnedTasks tasks;
  std::vector<Handle> handles;
};

// A proxy of `combine(results)` once `sources` reach `goal`. For void, `combine` is not called.
template <class T, class Combine>
Proxy<T> gather(Sources sources, Goal goal, Combine combine, const std::source_location& origin) {
  auto* operation =
      new Gather<T, Combine>(std::move(sources.handles), goal, std::move(combine), origin);
  Proxy<T> result = Access::proxy<T>(operation->begin_gathering());
  swap(Access::tasks(result), sources.tasks);
  return result;
}

template <class R>
concept ProxyRange = std::ranges::input_range<R> && AnyProxy<std::ranges::range_value_t<R>>;
template <ProxyRange R>
using ValueOfEach = ValueOf<std::ranges::range_value_t<R>>;

template <class M>
concept ProxyMap = AnyProxy<typename std::remove_cvref_t<M>::mapped_type>;

// Whether an argument of type R&& is a container that its owner has given away.
template <class R>
inline constexpr bool kGivenAway = !std::is_reference_v<R> && !std::ranges::view<R>;

// Adds `proxy`, which is an element of an argument of type R&&.
template <class R, class P>
void add_element(Sources& sources, P&& proxy) {
  using Element = std::conditional_t<kGivenAway<R>, std::remove_reference_t<P>&&, P&&>;
  sources.add(static_cast<Element>(proxy));
}

template <ProxyRange R>
Sources sources_of(R&& proxies) {
  Sources sources;
  if constexpr (std::ranges::sized_range<R>) sources.handles.reserve(std::ranges::size(proxies));
  for (auto&& proxy : proxies) add_element<R>(sources, std::forward<decltype(proxy)>(proxy));
  return sources;
}

template <AnyProxy... Ps>
Sources sources_of(Ps&&... proxies) {
  Sources sources;
  sources.handles.reserve(sizeof...(Ps));
  (sources.add(std::forward<Ps>(proxies)), ...);
  return sources;
}

// Ways to turn a settled handle into an element of the result.
struct TakeValue {
  template <class T>
  using Element = Stored<T>;

  template <class T>
  static Stored<T> from(Handle& result) {
    return take_value<T>(*result);
  }
};

struct KeepProxy {
  template <class T>
  using Element = Proxy<T>;

  template <class T>
  static Proxy<T> from(Handle& result) {
    return Access::proxy<T>(std::move(result));
  }
};

// A collection of nothing but Nothing is void.
template <class Collection, class... Elements>
using UnlessEmpty =
    std::conditional_t<(std::is_same_v<Elements, Nothing> && ...), void, Collection>;

template <class Way, class T>
auto gather_vector(Sources sources, Goal goal, const std::source_location& origin) {
  using Element = typename Way::template Element<T>;
  auto combine = [](std::span<Handle> results) {
    std::vector<Element> elements;
    elements.reserve(results.size());
    for (Handle& result : results) elements.push_back(Way::template from<T>(result));
    return elements;
  };
  return gather<UnlessEmpty<std::vector<Element>, Element>>(std::move(sources), goal, combine,
                                                            origin);
}

template <class Way, class... Ts>
auto gather_tuple(Sources sources, Goal goal, const std::source_location& origin) {
  using Tuple = std::tuple<typename Way::template Element<Ts>...>;
  auto combine = [](std::span<Handle> results) {
    [[maybe_unused]] auto next = results.begin();
    return Tuple{Way::template from<Ts>(*next++)...};
  };
  return gather<UnlessEmpty<Tuple, typename Way::template Element<Ts>...>>(std::move(sources), goal,
                                                                           combine, origin);
}

template <class T>
Proxy<T> gather_first(Sources sources, const std::source_location& origin) {
  auto combine = [](std::span<Handle> results) { return take_value<T>(*results.front()); };
  return gather<T>(std::move(sources), {Goal::Kind::kSomeSucceed, 1}, combine, origin);
}

template <class First, class... Rest>
struct SharedValueType : std::type_identity<ValueOf<First>> {
  static_assert((std::is_same_v<ValueOf<First>, ValueOf<Rest>> && ...),
                "any, quorum and as_completed take proxies of one type; convert them with then(), "
                "or use all");
};
template <class... Ps>
using CommonValue = typename SharedValueType<Ps...>::type;

// An empty map of the same kind and order as `map`, with values of type V.
template <class V, template <class...> class Map, class K, class... Rest>
auto empty_like(const Map<K, Rest...>& map) {
  if constexpr (requires { map.key_comp(); }) {
    return Map<K, V, decltype(map.key_comp())>(map.key_comp());
  } else {
    return Map<K, V, decltype(map.hash_function()), decltype(map.key_eq())>(
        map.size(), map.hash_function(), map.key_eq());
  }
}

template <class Way, class M>
auto gather_map(M&& proxies, Goal goal, const std::source_location& origin) {
  using T = ValueOf<typename std::remove_cvref_t<M>::mapped_type>;
  using Element = typename Way::template Element<T>;
  std::vector<typename std::remove_cvref_t<M>::key_type> keys;
  Sources sources;
  for (auto& [key, proxy] : proxies) {
    keys.push_back(key);
    add_element<M>(sources, proxy);
  }
  auto combine = [keys = std::move(keys),
                  map = empty_like<Element>(proxies)](std::span<Handle> results) mutable {
    for (std::size_t i = 0; i < results.size(); ++i) {
      map.emplace_hint(map.end(), std::move(keys[i]), Way::template from<T>(results[i]));
    }
    return std::move(map);
  };
  using Result = UnlessEmpty<decltype(empty_like<Element>(proxies)), Element>;
  return gather<Result>(std::move(sources), goal, std::move(combine), origin);
}

}  // namespace fanout::internal
