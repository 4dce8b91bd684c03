#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <utility>
#include <vector>

#include "fanout/loop/clock.h"

namespace fanout::web::internal {

class Connection;

// Owns the open connections of one loop, and knows which of them can best be spared.
class ConnectionSet {
 public:
  // What closing a connection would cost its client: nothing, a request, or a response.
  enum class Activity : std::uint8_t { kIdle, kReading, kBusy };

  struct Member {
    std::shared_ptr<Connection> connection;
    Activity activity;
    TimePoint last_active;
  };
  using Handle = std::list<Member>::iterator;

  Handle add(std::shared_ptr<Connection> connection) {
    std::list<Member>& idle = list_of(Activity::kIdle);
    return idle.insert(idle.end(), {std::move(connection), Activity::kIdle, kNever});
  }

  void update(Handle member, Activity activity, TimePoint now) {
    std::list<Member>& list = list_of(activity);
    list.splice(list.end(), list_of(member->activity), member);
    member->activity = activity;
    member->last_active = now;
  }

  void remove(Handle member) { list_of(member->activity).erase(member); }

  [[nodiscard]] std::size_t size() const {
    return lists_[0].size() + lists_[1].size() + lists_[2].size();
  }

  // Of the connections with that activity, the one that has been silent longest. Null if none.
  const Member* quietest(Activity activity) {
    const std::list<Member>& list = list_of(activity);
    return list.empty() ? nullptr : &list.front();
  }

  // A copy, so that the caller may close them as it goes.
  [[nodiscard]] std::vector<std::shared_ptr<Connection>> all() const {
    std::vector<std::shared_ptr<Connection>> connections;
    for (const std::list<Member>& list : lists_) {
      for (const Member& member : list) connections.push_back(member.connection);
    }
    return connections;
  }

 private:
  std::list<Member>& list_of(Activity activity) {
    return lists_[static_cast<std::size_t>(activity)];
  }

  std::array<std::list<Member>, 3> lists_;  // Each in order of last_active.
};

}  // namespace fanout::web::internal
