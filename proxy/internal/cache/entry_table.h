#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <atomic>
#include <bitset>
#include <cstddef>
#include <map>
#include <memory>
#include <source_location>
#include <string>
#include <vector>

#include "fanout/base/list.h"
#include "fanout/proxy/internal/cache/cache_store.h"

namespace fanout::internal::cache {

// More threads than this share views.
inline constexpr std::size_t kViews = 64;

struct KeyHash {
  std::size_t operator()(CacheKey key) const { return key.hash; }
};
struct KeyEqual {
  bool operator()(CacheKey a, CacheKey b) const {
    if (a.is_owned && b.is_owned) return a.object == b.object;
    return a.hash == b.hash && equal(a.object, b.object);
  }
  bool (*equal)(const void*, const void*) = nullptr;
};

// Its keys refer to the OwnedKey of an Entry or a Fill.
template <class T>
using Table = absl::flat_hash_map<CacheKey, T, KeyHash, KeyEqual>;

// All of a cache's tables share one copy of each key, and tell such copies apart by address. So the
// user's `==`, which may throw, runs only for whoever has just passed a key in.
struct OwnedKey {
  CacheKey refer() const { return {object.get(), hash, true}; }

  std::shared_ptr<const void> object;
  std::size_t hash = 0;
  std::size_t bytes = 0;
};

struct Entry;
using ExpiryOrder = std::multimap<TimePoint, Entry*>;

// A value, or a key's last failure.
struct Entry : Link {
  OwnedKey key;
  Handle result;
  Expiry expiry;
  std::size_t bytes = 0;
  int failures_in_a_row = 0;

  ExpiryOrder::iterator place_by_expiry;
  std::atomic<bool> used = false;  // Since eviction last passed it.
  std::bitset<kViews> views;       // Those that list it.

  // What the views held, once it has been removed from them.
  std::vector<Handle> aliases;

  // Reading first keeps a popular entry in every core's cache.
  void mark_used() {
    if (!used.load(std::memory_order_relaxed)) used.store(true, std::memory_order_relaxed);
  }
};

// Removed entries wait here until the locks are released, since users' destructors may do anything.
using Garbage = std::vector<std::unique_ptr<Entry>>;

// Entries of a cache, within its max_entries and max_bytes. So that hits on different cores write
// to no memory in common, each thread also has a view: a table of the entries that it has used,
// with a proxy state of its own for each. Only removing an entry touches another thread's view.
//
// All but find_in_view() is called under one lock of the owner's, which comes before a view's.
class EntryTable {
 public:
  EntryTable(const CacheOptions& options, KeyEqual equal, const std::source_location& origin);
  EntryTable(const EntryTable&) = delete;
  EntryTable& operator=(const EntryTable&) = delete;
  ~EntryTable();

  // A hit, or empty unless this thread has used the key and its value is fresh at `time`.
  Handle find_in_view(CacheKey key, TimePoint time);

  // A hit on a fresh entry, which find_in_view() will find from now on.
  Handle add_to_view(Entry& entry);

  Entry* find(CacheKey key) const;  // Or null.
  std::size_t size() const { return entries_.size(); }
  std::size_t bytes() const { return bytes_; }

  // Replaces the key's entry, and returns how many others it has evicted. One that is above
  // max_bytes by itself is kept alone, or every get() of it would call the backend.
  std::size_t insert(std::unique_ptr<Entry> entry, Garbage& garbage);

  void remove(Entry& entry, Garbage& garbage);
  void remove(CacheKey key, Garbage& garbage);
  void remove_expired(TimePoint time, Garbage& garbage);
  void clear(Garbage& garbage);

  // For fork().
  void lock_views();
  void unlock_views();

 private:
  struct View;

  void evict_one(Garbage& garbage);

  const std::string name_;
  const std::size_t max_entries_;
  const std::size_t max_bytes_;
  const std::source_location origin_;
  std::array<std::atomic<View*>, kViews> views_{};

  // On a cache line of their own, since every hit reads views_.
  alignas(64) std::vector<std::unique_ptr<View>> owned_views_;
  Table<std::unique_ptr<Entry>> entries_;
  List<Entry> eviction_order_;
  ExpiryOrder expiry_order_;
  std::size_t bytes_ = 0;
};

}  // namespace fanout::internal::cache
