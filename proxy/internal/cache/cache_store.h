#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <source_location>
#include <utility>

#include "fanout/loop/clock.h"
#include "fanout/proxy/internal/continuation.h"
#include "fanout/proxy/internal/state.h"

namespace fanout {

struct CacheOptions;

namespace internal {

// Refers to a key of any type.
struct CacheKey {
  const void* object;
  std::size_t hash;
};

struct CacheKeyType {
  bool (*equal)(const void* a, const void* b);
  std::shared_ptr<const void> (*copy)(const void* key);
};

template <class Key>
inline constexpr CacheKeyType kCacheKeyType = {
    [](const void* a, const void* b) -> bool {
      return *static_cast<const Key*>(a) == *static_cast<const Key*>(b);
    },
    [](const void* key) -> std::shared_ptr<const void> {
      return std::make_shared<Key>(*static_cast<const Key*>(key));
    },
};

// Until when a value may be given with no fill, and until when at all.
struct Expiry {
  TimePoint fresh_until;
  TimePoint usable_until;
};

// What a fill gave.
struct Filled {
  Handle value;                       // It has succeeded.
  std::optional<Expiry> expiry = {};  // In place of the options' ttl and stale.
};

// `result` itself, or its value if it is a proxy.
template <class Result>
auto awaited(Result result) {
  if constexpr (AnyProxy<Result>) {
    return *std::move(result);
  } else {
    return result;
  }
}

// A Cache apart from the types of its keys and values. Thread-safe.
class CacheStore {
 public:
  using FillFunction = std::function<Filled(const void* key)>;

  static std::shared_ptr<CacheStore> make(const CacheOptions& options, CacheKeyType key_type,
                                          FillFunction fill, const std::source_location& origin);
  virtual ~CacheStore() = default;

  virtual Handle get(CacheKey key, const std::source_location& place) = 0;
  virtual void invalidate(CacheKey key) = 0;
  virtual void clear() = 0;
  virtual std::size_t size() = 0;

  // Drops the key's value if `is_bad(value)`, which runs under a lock. A running fill goes on.
  virtual void discard_if(CacheKey key, const std::function<bool(const void*)>& is_bad) = 0;
};

}  // namespace internal
}  // namespace fanout
