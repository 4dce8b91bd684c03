#pragma once

#include <algorithm>

#include "fanout/client/service_options.h"
#include "fanout/loop/clock.h"

namespace fanout::internal {

// A RetryBudget at work. It bounds every attempt that a call makes beyond its first.
class Budget {
 public:
  explicit Budget(RetryBudget policy)
      : policy_(policy), tokens_(policy.max_tokens), failovers_(kFailoversAtFirst * tokens_) {}

  void record_success() {
    tokens_ = std::min(tokens_ + policy_.token_ratio, policy_.max_tokens);
    hedges_ = std::min(hedges_ + policy_.token_ratio, kHedgeBurst);
    failovers_ = std::min(failovers_ + policy_.token_ratio, kMostFailovers * policy_.max_tokens);
  }
  void record_failure() { tokens_ = std::max(tokens_ - 1, 0.0); }

  // A replica that dies fails all its calls at once. That is one failure: were it many, the budget
  // would be gone just when the other replicas could take those calls.
  void record_lost_connection() {
    const TimePoint time = now();
    if (time < same_loss_until_) return;
    same_loss_until_ = time + std::chrono::milliseconds(100);
    record_failure();
  }

  bool allows_retry() const { return tokens_ > policy_.max_tokens / 2; }

  // A backend that is slow but does not fail takes no tokens, so hedges are rationed as well: in
  // the long run, token_ratio for each success.
  bool take_hedge() { return allows_retry() && take_one(hedges_); }

  // A failover takes a call away from an outlier, or probes one. Failovers are earned as hedges
  // are, but more can be saved up, since a replica that freezes strands all its calls at once.
  bool take_failover() { return take_one(failovers_); }

  // Whether enough are left for those that no visitor is waiting for.
  bool has_spare_failovers() const { return failovers_ > kFailoversKept * policy_.max_tokens; }

 private:
  static constexpr double kHedgeBurst = 100;

  // In multiples of max_tokens.
  static constexpr double kFailoversAtFirst = 50;
  static constexpr double kFailoversKept = 10;
  static constexpr double kMostFailovers = 1000;

  static bool take_one(double& ration) {
    if (ration < 1) return false;
    ration -= 1;
    return true;
  }

  const RetryBudget policy_;
  double tokens_;
  double hedges_ = kHedgeBurst;
  double failovers_;
  TimePoint same_loss_until_;
};

}  // namespace fanout::internal
