#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <set>
#include <stdexcept>
#include <string>

namespace fanout::test {

// Lets a test hold a backend's calls by name, and wait until they have arrived. Thread-safe.
class Gates {
 public:
  void hold(const std::string& name) {
    const std::lock_guard lock(mutex_);
    held_.insert(name);
  }

  void open_all() {
    const std::lock_guard lock(mutex_);
    held_.clear();
    changed_.notify_all();
  }

  void open(const std::string& name) {
    const std::lock_guard lock(mutex_);
    held_.erase(name);
    changed_.notify_all();
  }

  // For the backend: counts an arrival, and blocks while `name` is held.
  void pass(const std::string& name) {
    std::unique_lock lock(mutex_);
    ++arrivals_[name];
    changed_.notify_all();
    changed_.wait(lock, [&] { return !held_.contains(name); });
  }

  // Blocks until there have been `count` arrivals. Throws after a minute.
  void await(const std::string& name, int count = 1) {
    std::unique_lock lock(mutex_);
    if (!changed_.wait_for(lock, std::chrono::minutes(1),
                           [&] { return arrivals_[name] >= count; })) {
      throw std::runtime_error(name + " did not arrive");
    }
  }

  int arrivals(const std::string& name) {
    const std::lock_guard lock(mutex_);
    return arrivals_[name];
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::set<std::string> held_;
  std::map<std::string, int> arrivals_;
};

}  // namespace fanout::test
