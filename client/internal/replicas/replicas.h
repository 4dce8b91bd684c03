#pragma once

#include <absl/status/status.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "fanout/client/internal/replicas/balancer.h"
#include "fanout/client/internal/replicas/discovery.h"
#include "fanout/client/internal/replicas/endpoint.h"
#include "fanout/client/internal/replicas/outlier_detector.h"
#include "fanout/client/internal/replicas/service_metrics.h"
#include "fanout/loop/internal/scheduler/timer.h"

// The replicas folder decides where an attempt goes: Discovery finds the addresses, Replicas keeps
// an Endpoint for each, the OutlierDetector says which of them are fit for calls, and the Balancer
// chooses among those.
namespace fanout::internal {

// Somebody who needs a replica that is ready. Exactly one of picked() and refused() is called,
// perhaps at once, unless it is withdrawn first.
class Candidate : public Link {
 public:
  virtual bool waits_for_ready() const = 0;
  virtual Preference preference() const { return {}; }
  virtual void picked(Endpoint& endpoint) = 0;
  virtual void refused(Outcome outcome, std::string_view peer) = 0;

 protected:
  ~Candidate() = default;
};

// A service's endpoints on one loop. It connects them when there is demand, and holds attempts
// back until one is ready.
class Replicas {
 public:
  // `state` and `metrics` are kept up to date, for other threads to read.
  Replicas(Scheduler& loop, std::shared_ptr<const Config> config,
           std::atomic<ConnectionState>& state, ServiceMetrics& metrics);

  void pick(Candidate& candidate);
  void withdraw(Candidate& candidate);

  // Why nothing is ready, or OK if nothing has failed.
  absl::Status last_error() const;

  OutlierDetector& outliers() { return outliers_; }

 private:
  void schedule_update();
  void update();
  void survey();
  void adopt_addresses();
  std::unique_ptr<Endpoint> make_endpoint(const Address& address);
  void retire(std::unique_ptr<Endpoint> endpoint);
  void select_first();
  void publish_state();
  void meet_demand();
  void dial();
  bool serve(Candidate& candidate);
  Endpoint* choose(const Preference& preference);

  Scheduler& loop_;
  const std::shared_ptr<const Config> config_;
  std::atomic<ConnectionState>& state_;
  ServiceMetrics& metrics_;
  Hook update_job_{Callback::to<&Replicas::update>(this)};
  Timer stagger_{Callback::to<&Replicas::schedule_update>(this)};
  Discovery discovery_;
  Discovery::LookupNumber adopted_lookup_ = 0;
  Balancer balancer_;
  std::uint64_t endpoints_made_ = 0;
  std::vector<std::unique_ptr<Endpoint>> endpoints_;
  std::vector<std::unique_ptr<Endpoint>> retired_;  // Finishing their attempts.
  OutlierDetector outliers_;

  // With Balancing::kPickFirst: the endpoint in use. The others are connected only for hash keys.
  Endpoint* selected_ = nullptr;
  bool connects_all_;

  // A pick costs the same however many endpoints there are, because it relies on a survey of them
  // that is repeated only after a change.
  bool survey_due_ = false;
  std::vector<Endpoint*> ready_;
  std::vector<Endpoint*> not_failed_;
  std::size_t idle_ = 0;
  std::size_t connecting_ = 0;
  bool dial_due_ = false;
  bool was_ready_ = false;  // At the last update.

  List<Candidate> waiting_;
  std::size_t waiting_count_ = 0;
};

}  // namespace fanout::internal
