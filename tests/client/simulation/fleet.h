#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "tests/client/simulation/protocol.h"

namespace fanout::test {

// What is wrong with a running replica.
struct Fault {
  enum class Kind : std::uint8_t {
    kNone,
    kFrozen,  // As by SIGSTOP. It answers everything once it thaws.
    kHangs,   // Its handlers never return.
    kSlow,
    kFails,
  };

  Kind kind = Kind::kNone;
  double share = 1;  // Of calls, other than for kFrozen.
  Duration delay = std::chrono::seconds(3);
  absl::StatusCode code = absl::StatusCode::kUnavailable;
};

// Replicas, the name that finds them and the connections to them, all in a loop's virtual time.
// It opens `protocol` with default options unless it is given others.
class Fleet {
 public:
  // What is at an address that a replica has left.
  enum class Leftover : std::uint8_t { kRefusal, kSilence, kAnotherServer };

  Fleet(Protocol& protocol, int replicas, ServiceOptions options = {}, std::uint64_t seed = 1);
  Fleet(const Fleet&) = delete;
  Fleet& operator=(const Fleet&) = delete;
  ~Fleet();

  void set_fault(int replica, Fault fault);
  void set_all(Fault fault);

  // Cuts its calls off, and refuses connections until restart().
  void kill(int replica);
  void restart(int replica);

  // Cuts its calls off while it goes on running them, as a keepalive's timeout does.
  void sever(int replica);

  // Has it close its connections gracefully. With move() it then listens elsewhere, and the name
  // follows.
  void close_connections(int replica);
  void move(int replica, Leftover leftover);

  // The attempts that each replica has received since this was last asked.
  std::vector<int> take_shares();

  // From the metrics, for all fleets together.
  static int ejected_now();
  static int ejections_so_far();

  // How long a healthy replica takes, and a lookup.
  std::function<Duration(const Protocol::Request&)> latency;
  Duration lookup_time = std::chrono::milliseconds(2);

  // What a healthy replica answers. It is asked once for each request that arrives.
  std::function<absl::StatusCode(const Protocol::Request&, int replica)> handler;

  std::int64_t attempts = 0;
  std::int64_t attempts_cut_off = 0;  // By kill().
  std::int64_t attempts_stuck = 0;    // Cancelled while a fault held them up.
  int lookups = 0;
  int calls_to_other_servers = 0;
  std::map<std::int64_t, int> runs_of_write;

  // The ids of puts, in the order in which they took effect. One that its client has left takes
  // effect late: when its replica's fault is next set.
  std::vector<std::int64_t> puts_applied;

 private:
  class Connection;
  class Directory;
  class Stream;

  // One address.
  struct Host {
    enum class State : std::uint8_t { kListening, kRefusing, kSilent };

    int replica;  // -1 if it is none of ours.
    State state = State::kListening;
    Fault fault = {};
    std::vector<Connection*> connections = {};
    std::vector<std::int64_t> puts_left_behind = {};
  };

  Host& host_of(int replica) { return hosts_.at(places_.at(replica)); }

  Protocol& protocol_;
  std::mt19937_64 random_;
  std::deque<Host> hosts_;           // By port, from 1.
  std::vector<std::size_t> places_;  // Of each replica in hosts_.
  std::vector<int> shares_;
};

}  // namespace fanout::test
