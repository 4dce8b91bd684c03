#pragma once

#include <absl/status/status.h>

#include <atomic>
#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

#include "fanout/client/internal/call/client_metrics.h"
#include "fanout/client/internal/replicas/balancer.h"
#include "fanout/client/internal/replicas/discovery.h"
#include "fanout/client/internal/replicas/endpoint.h"
#include "fanout/loop/internal/timer.h"

namespace fanout::internal {

// Somebody who needs a replica that is ready. Exactly one of picked() and refused() is called,
// perhaps at once, unless it is withdrawn first.
class Candidate : public Link {
 public:
  virtual bool waits_for_ready() const = 0;
  virtual Preference preference() const { return {}; }
  virtual void picked(Endpoint& endpoint) = 0;
  virtual void refused(absl::Status status, std::string_view peer) = 0;

 protected:
  ~Candidate() = default;
};

// A service's endpoints on one loop. It connects them when there is demand, and holds attempts
// back until one is ready.
class Replicas {
 public:
  // `state` and `gauges` are kept up to date, for other threads to read.
  Replicas(Scheduler& loop, std::shared_ptr<const Config> config,
           std::atomic<ConnectionState>& state, ServiceGauges& gauges);

  void pick(Candidate& candidate);
  void withdraw(Candidate& candidate);

  // Why nothing is ready, or OK if nothing has failed.
  absl::Status last_error() const;

 private:
  void schedule_update();
  void update();
  void adopt_addresses();
  void survey();
  void meet_demand();
  bool serve(Candidate& candidate);
  Endpoint* choose(const Preference& preference);

  Scheduler& loop_;
  const std::shared_ptr<const Config> config_;
  std::atomic<ConnectionState>& state_;
  ServiceGauges& gauges_;
  Hook update_job_{Callback::to<&Replicas::update>(this)};
  Timer stagger_{Callback::to<&Replicas::schedule_update>(this)};
  Discovery discovery_;
  Balancer balancer_;
  std::vector<std::unique_ptr<Endpoint>> endpoints_;
  std::vector<std::unique_ptr<Endpoint>> retired_;  // Finishing their attempts.

  bool was_ready_ = false;  // At the last update.

  // As of the last survey.
  std::vector<Endpoint*> ready_;
  std::vector<Endpoint*> hopeful_;  // Not failed.
  std::size_t idle_ = 0;
  std::size_t connecting_ = 0;

  List<Candidate> waiting_;
  std::size_t waiting_count_ = 0;
};

}  // namespace fanout::internal
