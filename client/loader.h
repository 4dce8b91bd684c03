#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <source_location>
#include <utility>
#include <vector>

#include "fanout/proxy/promise.h"
#include "fanout/proxy/task_group.h"

namespace fanout {
namespace internal {

// A task that calls `flush` after each turn in which there was a request(), and a last time when it
// is destroyed or cancelled. It then waits for the tasks that `flush` has started.
class BatchPump {
 public:
  BatchPump(std::function<void(TaskGroup&)> flush, const std::source_location& place);
  BatchPump(const BatchPump&) = delete;
  BatchPump& operator=(const BatchPump&) = delete;
  ~BatchPump();

  // False if there will be no further flush. Throws std::logic_error off the pump's loop.
  bool request();

 private:
  struct Flusher;
  std::unique_ptr<Flusher> flusher_;
};

}  // namespace internal

struct LoaderOptions {
  // More keys than this in one turn leave as several batches, at the same time.
  std::size_t max_batch = 1000;
};

// Turns the keys that are asked for in one turn of the loop into one batch call.
//
// Make it a local variable of a request's handler. Batches run as tasks in the scope where it was
// made, and it ends as a Task does, so `fetch` may use whatever outlives it. It keeps no results.
template <class Key, class Value>
class Loader {
 public:
  // A key that is missing from it is NOT_FOUND.
  using Results = std::map<Key, absl::StatusOr<Value>>;

  // Gets each key once, in the order asked for. It may wait. What it throws fails the whole batch.
  using Fetch = std::function<Results(const std::vector<Key>& keys)>;

  // Throws std::logic_error unless the caller is a coroutine.
  explicit Loader(Fetch fetch, LoaderOptions options = {},
                  std::source_location place = std::source_location::current())
      : fetch_(std::move(fetch)),
        options_(options),
        pump_([this](TaskGroup& tasks) { start_batches(tasks); }, place) {}

  // Never waits. For any coroutine or `then` function of the loader's loop.
  Proxy<Value> load(const Key& key, std::source_location place = std::source_location::current()) {
    if (!pump_.request())
      return failed<Value>(absl::CancelledError("the Loader was cancelled"), place);
    auto found = batch_of_.find(key);
    if (found == batch_of_.end()) {
      if (batches_.empty() || batches_.back().keys.size() >= options_.max_batch) {
        batches_.emplace_back();
      }
      batches_.back().keys.push_back(key);
      found = batch_of_.emplace(key, batches_.back().results.proxy()).first;
    }
    return found->second.then([key](const Results& results) { return pick(results, key); }, place);
  }

 private:
  struct Batch {
    std::vector<Key> keys;
    Promise<Results> results;
  };

  static Value pick(const Results& results, const Key& key) {
    const auto found = results.find(key);
    if (found == results.end())
      throw Error(absl::NotFoundError("the batch has no result for the key"));
    if (!found->second.ok()) throw Error(found->second.status());
    return *found->second;
  }

  void start_batches(TaskGroup& tasks) {
    batch_of_.clear();
    for (Batch& waiting : std::exchange(batches_, {})) {
      const auto batch = std::make_shared<const Batch>(std::move(waiting));
      try {
        tasks.async([this, batch] { run(*batch); });
      } catch (...) {  // There was no stack for its task.
        batch->results.set_exception(std::current_exception());
      }
    }
  }

  void run(const Batch& batch) const {
    try {
      batch.results.set_value(fetch_(batch.keys));
    } catch (...) {
      batch.results.set_exception(std::current_exception());
    }
  }

  const Fetch fetch_;
  const LoaderOptions options_;
  std::vector<Batch> batches_;
  std::map<Key, Proxy<Results>> batch_of_;
  internal::BatchPump pump_;  // Last, since its tasks use the others.
};

}  // namespace fanout
