#include "fanout/proxy/internal/cache/entry_table.h"

#include <mutex>
#include <string_view>
#include <utility>

#include "fanout/base/spin_lock.h"
#include "fanout/proxy/cache.h"
#include "fanout/proxy/internal/cache/cache_metrics.h"
#include "fanout/proxy/internal/cache/shared_result.h"

namespace fanout::internal::cache {
namespace {

std::size_t this_threads_view() {
  static std::atomic<std::size_t> threads = 0;
  thread_local const std::size_t index = threads++ % kViews;
  return index;
}

}  // namespace

struct alignas(64) EntryTable::View {
  struct Item {
    Entry* entry;
    Handle alias;
  };

  View(KeyEqual equal, std::string_view cache)
      : items(0, {}, equal), hits(kLookups, {{"cache", cache}, {"result", "hit"}}) {}

  SpinLock lock;
  Table<Item> items;
  Series hits;
};

EntryTable::EntryTable(const CacheOptions& options, KeyEqual equal,
                       const std::source_location& origin)
    : name_(options.name),
      max_entries_(options.max_entries),
      origin_(origin),
      entries_(0, {}, equal),
      evictions_(kEvictions, {{"cache", name_}}),
      entry_count_(kEntries, {{"cache", name_}}) {}

EntryTable::~EntryTable() = default;

Handle EntryTable::find_in_view(CacheKey key, TimePoint time) {
  View* view = views_[this_threads_view()].load(std::memory_order_acquire);
  if (view == nullptr) return {};
  const std::lock_guard lock(view->lock);
  const auto found = view->items.find(key);
  if (found == view->items.end() || time >= found->second.entry->expiry.fresh_until) return {};
  found->second.entry->mark_used();
  count(view->hits);
  return found->second.alias;
}

Handle EntryTable::add_to_view(Entry& entry) {
  const std::size_t index = this_threads_view();
  if (views_[index].load(std::memory_order_relaxed) == nullptr) {
    owned_views_.push_back(std::make_unique<View>(entries_.key_eq(), name_));
    views_[index].store(owned_views_.back().get(), std::memory_order_release);
  }
  View& view = *views_[index].load(std::memory_order_relaxed);
  Handle alias = alias_of(entry.value, origin_);
  const std::lock_guard lock(view.lock);
  view.items.try_emplace(entry.key.refer(), View::Item{&entry, alias});
  entry.views.set(index);
  count(view.hits);
  return alias;
}

Entry* EntryTable::find(CacheKey key) const {
  const auto found = entries_.find(key);
  return found != entries_.end() ? found->second.get() : nullptr;
}

void EntryTable::insert(std::unique_ptr<Entry> entry, Garbage& garbage) {
  const CacheKey key = entry->key.refer();
  if (Entry* old = find(key)) {
    entry->mark_used();
    remove(*old, garbage);
  }
  if (entries_.size() >= max_entries_) evict_one(garbage);
  eviction_order_.push_back(*entry);
  entries_.emplace(key, std::move(entry));
  entry_count_.set(entries_.size());
}

// The CLOCK algorithm: the oldest entry goes, but one that has been used gets a second chance.
// Unlike a list in order of use, this needs no lock for a hit.
void EntryTable::evict_one(Garbage& garbage) {
  for (std::size_t passed = 0; passed < entries_.size(); ++passed) {
    if (!eviction_order_.front()->used.exchange(false, std::memory_order_relaxed)) break;
    eviction_order_.push_back(*eviction_order_.pop_front());
  }
  remove(*eviction_order_.front(), garbage);
  count(evictions_);
}

void EntryTable::remove(Entry& entry, Garbage& garbage) {
  for (std::size_t i = 0; i < kViews; ++i) {
    if (!entry.views[i]) continue;
    View& view = *views_[i].load(std::memory_order_relaxed);
    const std::lock_guard lock(view.lock);
    entry.aliases.push_back(std::move(view.items.extract(entry.key.refer()).mapped().alias));
  }
  entry.unlink();
  garbage.push_back(std::move(entries_.extract(entry.key.refer()).mapped()));
  entry_count_.set(entries_.size());
}

void EntryTable::clear(Garbage& garbage) {
  while (Entry* entry = eviction_order_.front()) remove(*entry, garbage);
}

}  // namespace fanout::internal::cache
