// The values of a cache stand in one table under one mutex. So that hits on different cores write
// to no memory in common, each thread also has a view: a table of the entries that it has used,
// with a proxy state of its own for each. Only removing an entry touches another thread's view.

#include "fanout/proxy/internal/cache/cache_store.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>

#include <array>
#include <atomic>
#include <bitset>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "fanout/base/list.h"
#include "fanout/base/spin_lock.h"
#include "fanout/base/text.h"
#include "fanout/loop/internal/routine.h"
#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/internal/series.h"
#include "fanout/loop/internal/shared_loop.h"
#include "fanout/loop/scope.h"
#include "fanout/proxy/cache.h"
#include "fanout/proxy/internal/failure.h"
#include "fanout/proxy/internal/operation.h"

namespace fanout::internal {
namespace {

using Place = std::source_location;

constexpr Metric kLookups{Metric::Type::kCounter, "fanout_cache_lookups_total",
                          "Lookups in a cache, by result: hit, stale or miss."};
constexpr Metric kFills{Metric::Type::kCounter, "fanout_cache_fills_total",
                        "Fills of a cache that have ended, by result: ok or failed."};
constexpr Metric kEvictions{Metric::Type::kCounter, "fanout_cache_evictions_total",
                            "Values that a cache dropped to stay within max_entries."};
constexpr Metric kEntries{Metric::Type::kGauge, "fanout_cache_entries", "Values in a cache."};

// More threads than this share views.
constexpr std::size_t kViews = 64;

std::size_t this_threads_view() {
  static std::atomic<std::size_t> threads = 0;
  thread_local const std::size_t index = threads++ % kViews;
  return index;
}

void count(Series& series) {
  if (counts_metrics()) series.add();
}

// A result that the cache settles by hand. Askers get only those that have settled.
class SharedResult final : public State {
 public:
  explicit SharedResult(const Place& origin) : State(nullptr, origin) {}

  using State::begin_span;
  using State::publish_failure;
  using State::publish_result_of;

  void cancel() override {}
};

// A settled state of its own for `value`, which is a span called `name` if `parent` is traced.
Handle alias_of(Handle value, const Place& place, const SpanRef& parent = {},
                std::string_view name = {}) {
  auto* alias = new SharedResult(place);
  Handle handle(alias);
  alias->begin_span(parent, Trace::Span::Kind::kCache, name);
  alias->publish_result_of(std::move(value));
  return handle;
}

// One asker's wait for a fill. It stands between them so that cancelling it leaves the fill alone.
class Miss final : public Operation {
 public:
  Miss(Handle fill, std::string_view name, const Place& place) : Operation(nearest_loop(), place) {
    input_.source = std::move(fill);
    begin_span(current_context().span, Trace::Span::Kind::kCache, name);
  }

 private:
  void start() override { watch({&input_, 1}); }
  void input_settled(std::size_t /*index*/) override { settle_as(std::move(input_.source)); }

  Input input_;
};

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

struct alignas(64) View {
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

struct Fill {
  Fill(OwnedKey owned, TimePoint due, const Place& origin)
      : key(std::move(owned)), deadline(due), result(new SharedResult(origin)) {}

  const OwnedKey key;
  const TimePoint deadline;
  SharedResult* const result;
  const Handle handle{result};
};

// A visitor's own loop may stop running, or be destroyed, while others still wait for the fill. A
// loop in virtual time is the only one that has its clock.
Scheduler& loop_for_fills() {
  Scheduler* own = Scheduler::current();
  return own != nullptr && own->options().virtual_time ? *own : shared_loop();
}

class Store final : public CacheStore, public std::enable_shared_from_this<Store> {
 public:
  Store(CacheOptions options, CacheKeyType key_type, FillFunction fill, const Place& origin)
      : options_(std::move(options)),
        key_type_(key_type),
        fill_function_(std::move(fill)),
        origin_(origin) {}

  Handle get(CacheKey key, const Place& place) override {
    const TimePoint time = now();
    Handle value = find_in_view(key, time);
    return value ? traced(std::move(value), hit_name_, place) : get_from_table(key, time, place);
  }

  void invalidate(CacheKey key) override {
    Garbage garbage;
    const std::lock_guard lock(mutex_);
    fills_.erase(key);
    if (Entry* entry = find(key)) remove(*entry, garbage);
  }

  void clear() override {
    Garbage garbage;
    const std::lock_guard lock(mutex_);
    fills_.clear();
    while (Entry* entry = eviction_order_.front()) remove(*entry, garbage);
  }

  std::size_t size() override {
    const std::lock_guard lock(mutex_);
    return entries_.size();
  }

  void discard_if(CacheKey key, const std::function<bool(const void*)>& is_bad) override {
    Garbage garbage;
    const std::lock_guard lock(mutex_);
    Entry* entry = find(key);
    if (entry != nullptr && is_bad(entry->value->value())) remove(*entry, garbage);
  }

 private:
  // Runs a fill. If it is destroyed unrun, for want of a stack or a loop, the askers hear of that.
  class FillRoutine final : public Routine {
   public:
    FillRoutine(std::shared_ptr<Store> store, std::unique_ptr<Fill> fill)
        : store_(std::move(store)), fill_(std::move(fill)) {}

    ~FillRoutine() override {
      if (fill_->result->ready()) return;
      store_->fail(*fill_, Failure::expected(store_->error(absl::UnavailableError(
                               "the fill could not start: its loop has closed or has no stack"))));
    }

    void run() override {
      try {
        const Scope scope({.deadline = fill_->deadline});
        store_->succeed(*fill_, store_->fill_function_(fill_->key.object.get()));
      } catch (...) {
        store_->fail(*fill_, Failure::of_current_exception(store_->origin_));
      }
    }

   private:
    const std::shared_ptr<Store> store_;
    const std::unique_ptr<Fill> fill_;
  };

  Handle find_in_view(CacheKey key, TimePoint time) {
    View* view = views_[this_threads_view()].load(std::memory_order_acquire);
    if (view == nullptr) return {};
    const std::lock_guard lock(view->lock);
    const auto found = view->items.find(key);
    if (found == view->items.end() || time >= found->second.entry->expiry.fresh_until) return {};
    found->second.entry->mark_used();
    count(view->hits);
    return found->second.alias;
  }

  static Handle traced(Handle value, std::string_view name, const Place& place) {
    const SpanRef& parent = current_context().span;
    return parent ? alias_of(std::move(value), place, parent, name) : std::move(value);
  }

  Handle get_from_table(CacheKey key, TimePoint time, const Place& place) {
    Garbage garbage;
    std::unique_lock lock(mutex_);
    Handle stale;
    if (Entry* entry = find(key)) {
      entry->mark_used();
      if (time < entry->expiry.fresh_until) {
        Handle value = add_to_view(*entry);
        lock.unlock();
        return traced(std::move(value), hit_name_, place);
      }
      if (time < entry->expiry.usable_until) {
        stale = entry->value;
      } else {
        remove(*entry, garbage);
      }
    }
    count(stale ? stale_hits_ : misses_);
    std::unique_ptr<Fill> new_fill;
    Handle result = join_fill(key, time, new_fill);
    lock.unlock();

    if (new_fill) start(std::move(new_fill));
    if (stale) return traced(std::move(stale), stale_name_, place);
    if (!result) return refusal(place);
    return (new Miss(std::move(result), miss_name_, place))->launch();
  }

  // The result of the key's fill, or nothing if there are too many. The caller starts `new_fill`.
  Handle join_fill(CacheKey key, TimePoint time, std::unique_ptr<Fill>& new_fill) {
    if (const auto found = fills_.find(key); found != fills_.end()) {
      if (time < found->second->deadline) return found->second->handle;
      // It is stuck in something that ignores deadlines, and must not block its key for ever.
      fills_.erase(found);
    }
    if (running_fills_ >= options_.max_fills) return {};
    new_fill = std::make_unique<Fill>(OwnedKey{key_type_.copy(key.object), key.hash},
                                      after(time, options_.timeout), origin_);
    fills_.emplace(new_fill->key.refer(), new_fill.get());
    ++running_fills_;
    return new_fill->handle;
  }

  void start(std::unique_ptr<Fill> fill) {
    auto routine = std::make_unique<FillRoutine>(shared_from_this(), std::move(fill));
    Scheduler& loop = loop_for_fills();
    // A spawned coroutine would inherit the asker's metadata, Locals and trace.
    Context of_asker = std::exchange(current_context(), {});
    spawn_on(loop, std::move(routine), origin_);
    current_context() = std::move(of_asker);
  }

  Handle refusal(const Place& place) const {
    auto* refused = new SharedResult(place);
    Handle handle(refused);
    refused->begin_span(current_context().span, Trace::Span::Kind::kCache, miss_name_);
    const absl::Status status = absl::ResourceExhaustedError(
        absl::StrCat("max_fills (", options_.max_fills, ") fills are running"));
    refused->publish_failure(Failure::of(error(status), place));
    return handle;
  }

  Error error(const absl::Status& status) const { return Error(status, "cache " + options_.name); }

  void succeed(Fill& fill, Filled filled) {
    const TimePoint fresh_until = after(now(), options_.ttl);
    auto entry = std::make_unique<Entry>();
    entry->key = fill.key;
    entry->value = filled.value;
    entry->expiry = filled.expiry.value_or(Expiry{fresh_until, after(fresh_until, options_.stale)});
    Garbage garbage;
    {
      const std::lock_guard lock(mutex_);
      if (retire(fill)) insert(std::move(entry), garbage);
    }
    count(good_fills_);
    fill.result->publish_result_of(std::move(filled.value));
  }

  void fail(Fill& fill, FailurePtr failure) {
    {
      const std::lock_guard lock(mutex_);
      retire(fill);
    }
    count(failed_fills_);
    fill.result->publish_failure(std::move(failure));
  }

  // False if the fill has been invalidated or replaced, so that its value may not be kept.
  bool retire(const Fill& fill) {
    --running_fills_;
    const auto found = fills_.find(fill.key.refer());
    if (found == fills_.end() || found->second != &fill) return false;
    fills_.erase(found);
    return true;
  }

  Entry* find(CacheKey key) const {
    const auto found = entries_.find(key);
    return found != entries_.end() ? found->second.get() : nullptr;
  }

  void insert(std::unique_ptr<Entry> entry, Garbage& garbage) {
    const CacheKey key = entry->key.refer();
    if (Entry* old = find(key)) {
      entry->mark_used();
      remove(*old, garbage);
    }
    if (entries_.size() >= options_.max_entries) evict_one(garbage);
    eviction_order_.push_back(*entry);
    entries_.emplace(key, std::move(entry));
    entry_count_.set(entries_.size());
  }

  // The CLOCK algorithm: the oldest entry goes, but one that has been used gets a second chance.
  // Unlike a list in order of use, this needs no lock for a hit.
  void evict_one(Garbage& garbage) {
    for (std::size_t passed = 0; passed < entries_.size(); ++passed) {
      if (!eviction_order_.front()->used.exchange(false, std::memory_order_relaxed)) break;
      eviction_order_.push_back(*eviction_order_.pop_front());
    }
    remove(*eviction_order_.front(), garbage);
    count(evictions_);
  }

  void remove(Entry& entry, Garbage& garbage) {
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

  Handle add_to_view(Entry& entry) {
    const std::size_t index = this_threads_view();
    if (views_[index].load(std::memory_order_relaxed) == nullptr) {
      owned_views_.push_back(std::make_unique<View>(KeyEqual{key_type_.equal}, options_.name));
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

  const CacheOptions options_;
  const CacheKeyType key_type_;
  const FillFunction fill_function_;
  const Place origin_;
  const std::string hit_name_ = "cache " + options_.name + ": hit";
  const std::string stale_name_ = "cache " + options_.name + ": stale";
  const std::string miss_name_ = "cache " + options_.name + ": miss";
  std::array<std::atomic<View*>, kViews> views_{};

  // Guards all below. It is taken before a view's lock, and never held while a fill runs.
  alignas(64) std::mutex mutex_;
  std::vector<std::unique_ptr<View>> owned_views_;
  Table<std::unique_ptr<Entry>> entries_{0, {}, {key_type_.equal}};
  List<Entry> eviction_order_;
  Table<Fill*> fills_{0, {}, {key_type_.equal}};  // Those whose values will be kept.
  std::size_t running_fills_ = 0;

  Series stale_hits_{kLookups, {{"cache", options_.name}, {"result", "stale"}}};
  Series misses_{kLookups, {{"cache", options_.name}, {"result", "miss"}}};
  Series good_fills_{kFills, {{"cache", options_.name}, {"result", "ok"}}};
  Series failed_fills_{kFills, {{"cache", options_.name}, {"result", "failed"}}};
  Series evictions_{kEvictions, {{"cache", options_.name}}};
  Series entry_count_{kEntries, {{"cache", options_.name}}};
};

void require(bool holds, absl::string_view rule) {
  if (!holds) throw Error(absl::InvalidArgumentError(absl::StrCat("bad cache option: ", rule)));
}

}  // namespace

std::shared_ptr<CacheStore> CacheStore::make(const CacheOptions& options, CacheKeyType key_type,
                                             FillFunction fill, const Place& origin) {
  require(options.ttl >= Duration::zero() && options.stale >= Duration::zero(),
          "ttl and stale may not be negative");
  require(options.timeout > Duration::zero(), "timeout must be positive");
  require(options.max_entries >= 1 && options.max_fills >= 1,
          "max_entries and max_fills must be at least 1");
  CacheOptions named = options;
  if (named.name.empty()) named.name = to_string(origin);
  return std::make_shared<Store>(std::move(named), key_type, std::move(fill), origin);
}

}  // namespace fanout::internal
