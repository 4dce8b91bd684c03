#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <atomic>
#include <bitset>
#include <cstddef>
#include <memory>
#include <source_location>
#include <string>
#include <vector>

#include "fanout/base/list.h"
#include "fanout/loop/internal/series.h"
#include "fanout/proxy/internal/cache/cache_store.h"

namespace fanout::internal::cache {

// More threads than this share views.
inline constexpr std::size_t kViews = 64;

struct KeyHash {
  std::size_t operator()(CacheKey key) const { return key.hash; }
};
struct KeyEqual {
  bool operator()(CacheKey a, CacheKey b) const {
    return a.hash == b.hash && equal(a.object, b.object);
  }
  bool (*equal)(const void*, const void*) = nullptr;
};

// Its keys refer to the OwnedKey of an Entry or a Fill.
template <class T>
using Table = absl::flat_hash_map<CacheKey, T, KeyHash, KeyEqual>;

struct OwnedKey {
  CacheKey refer() const { return {object.get(), hash}; }

  std::shared_ptr<const void> object;
  std::size_t hash = 0;
};

struct Entry : Link {
  OwnedKey key;
  Handle value;
  Expiry expiry;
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

// The values of a cache, within its max_entries. So that hits on different cores write to no memory
// in common, each thread also has a view: a table of the entries that it has used, with a proxy
// state of its own for each. Only removing an entry touches another thread's view.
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

  // Replaces the key's entry, or else evicts one if the table is full.
  void insert(std::unique_ptr<Entry> entry, Garbage& garbage);
  void remove(Entry& entry, Garbage& garbage);
  void clear(Garbage& garbage);

 private:
  struct View;

  void evict_one(Garbage& garbage);

  const std::string name_;
  const std::size_t max_entries_;
  const std::source_location origin_;
  std::array<std::atomic<View*>, kViews> views_{};

  // On a cache line of their own, since every hit reads views_.
  alignas(64) std::vector<std::unique_ptr<View>> owned_views_;
  Table<std::unique_ptr<Entry>> entries_;
  List<Entry> eviction_order_;
  Series evictions_;
  Series entry_count_;
};

}  // namespace fanout::internal::cache
