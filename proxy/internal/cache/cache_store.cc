#include "fanout/proxy/internal/cache/cache_store.h"

#include <absl/strings/str_cat.h>

#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "fanout/base/text.h"
#include "fanout/loop/internal/routine.h"
#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/internal/shared_loop.h"
#include "fanout/loop/scope.h"
#include "fanout/proxy/cache.h"
#include "fanout/proxy/internal/cache/cache_metrics.h"
#include "fanout/proxy/internal/cache/entry_table.h"
#include "fanout/proxy/internal/cache/shared_result.h"
#include "fanout/proxy/internal/failure.h"
#include "fanout/proxy/internal/operation.h"

namespace fanout::internal {
namespace cache {
namespace {

using Place = std::source_location;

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

// Answers from its EntryTable, and runs one fill for each key that is missing or stale there.
class Store final : public CacheStore, public std::enable_shared_from_this<Store> {
 public:
  Store(CacheOptions options, CacheKeyType key_type, FillFunction fill, const Place& origin)
      : options_(std::move(options)),
        key_type_(key_type),
        fill_function_(std::move(fill)),
        origin_(origin) {}

  Handle get(CacheKey key, const Place& place) override {
    const TimePoint time = now();
    Handle value = entries_.find_in_view(key, time);
    return value ? traced(std::move(value), hit_name_, place) : get_from_table(key, time, place);
  }

  void invalidate(CacheKey key) override {
    Garbage garbage;
    const std::lock_guard lock(mutex_);
    fills_.erase(key);
    if (Entry* entry = entries_.find(key)) entries_.remove(*entry, garbage);
  }

  void clear() override {
    Garbage garbage;
    const std::lock_guard lock(mutex_);
    fills_.clear();
    entries_.clear(garbage);
  }

  std::size_t size() override {
    const std::lock_guard lock(mutex_);
    return entries_.size();
  }

  void discard_if(CacheKey key, const std::function<bool(const void*)>& is_bad) override {
    Garbage garbage;
    const std::lock_guard lock(mutex_);
    Entry* entry = entries_.find(key);
    if (entry != nullptr && is_bad(entry->value->value())) entries_.remove(*entry, garbage);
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

  static Handle traced(Handle value, std::string_view name, const Place& place) {
    const SpanRef& parent = current_context().span;
    return parent ? alias_of(std::move(value), place, parent, name) : std::move(value);
  }

  Handle get_from_table(CacheKey key, TimePoint time, const Place& place) {
    Garbage garbage;
    std::unique_lock lock(mutex_);
    Handle stale;
    if (Entry* entry = entries_.find(key)) {
      entry->mark_used();
      if (time < entry->expiry.fresh_until) {
        Handle value = entries_.add_to_view(*entry);
        lock.unlock();
        return traced(std::move(value), hit_name_, place);
      }
      if (time < entry->expiry.usable_until) {
        stale = entry->value;
      } else {
        entries_.remove(*entry, garbage);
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
      if (retire(fill)) entries_.insert(std::move(entry), garbage);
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

  const CacheOptions options_;
  const CacheKeyType key_type_;
  const FillFunction fill_function_;
  const Place origin_;
  const std::string hit_name_ = "cache " + options_.name + ": hit";
  const std::string stale_name_ = "cache " + options_.name + ": stale";
  const std::string miss_name_ = "cache " + options_.name + ": miss";

  // Guards the next three. It is never held while a fill runs.
  alignas(64) std::mutex mutex_;
  EntryTable entries_{options_, {key_type_.equal}, origin_};
  Table<Fill*> fills_{0, {}, {key_type_.equal}};  // Those whose values will be kept.
  std::size_t running_fills_ = 0;

  Series stale_hits_{kLookups, {{"cache", options_.name}, {"result", "stale"}}};
  Series misses_{kLookups, {{"cache", options_.name}, {"result", "miss"}}};
  Series good_fills_{kFills, {{"cache", options_.name}, {"result", "ok"}}};
  Series failed_fills_{kFills, {{"cache", options_.name}, {"result", "failed"}}};
};

void require(bool holds, absl::string_view rule) {
  if (!holds) throw Error(absl::InvalidArgumentError(absl::StrCat("bad cache option: ", rule)));
}

}  // namespace
}  // namespace cache

std::shared_ptr<CacheStore> CacheStore::make(const CacheOptions& options, CacheKeyType key_type,
                                             FillFunction fill,
                                             const std::source_location& origin) {
  using cache::require;
  require(options.ttl >= Duration::zero() && options.stale >= Duration::zero(),
          "ttl and stale may not be negative");
  require(options.timeout > Duration::zero(), "timeout must be positive");
  require(options.max_entries >= 1 && options.max_fills >= 1,
          "max_entries and max_fills must be at least 1");
  CacheOptions named = options;
  if (named.name.empty()) named.name = to_string(origin);
  return std::make_shared<cache::Store>(std::move(named), key_type, std::move(fill), origin);
}

}  // namespace fanout::internal
