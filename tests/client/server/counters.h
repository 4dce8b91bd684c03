#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "probe.pb.h"

namespace probe {

// Counts events by id, and calls back when a count is reached. Thread-safe. Callbacks run with no
// lock held.
class Counters {
 public:
  // Returns the new count.
  int increment(Event event, const std::string& id) {
    std::vector<std::function<void()>> due;
    int value = 0;
    {
      const std::lock_guard lock(mutex_);
      for (const std::string& name : std::set<std::string>{"", id}) {
        Tally& tally = tallies_[{event, name}];
        value = ++tally.value;
        while (auto waiter = tally.waiters.extract(value))
          due.push_back(std::move(waiter.mapped()));
      }
    }
    for (const auto& callback : due) callback();
    return value;
  }

  int get(Event event, const std::string& id) {
    const std::lock_guard lock(mutex_);
    return tallies_[{event, id}].value;
  }

  void when(Event event, const std::string& id, int value, std::function<void()> callback) {
    {
      const std::lock_guard lock(mutex_);
      if (Tally& tally = tallies_[{event, id}]; tally.value < value) {
        tally.waiters.emplace(value, std::move(callback));
        return;
      }
    }
    callback();
  }

 private:
  struct Tally {
    int value = 0;
    std::multimap<int, std::function<void()>> waiters;
  };

  std::mutex mutex_;
  std::map<std::pair<Event, std::string>, Tally> tallies_;
};

}  // namespace probe
