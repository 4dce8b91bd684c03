#pragma once

#include <algorithm>

#include "fanout/client/service_options.h"
#include "fanout/loop/clock.h"

namespace fanout::internal {

// A RetryBudget at work. It bounds every attempt that a call makes beyond its first.
class Budget {
 public:
  explicit Budget(RetryBudget policy)
      : policy_(policy), tokens_(policy.max_tokens), rescues_(kRescueBurst * tokens_) {}

  void record_success() {
    tokens_ = std::min(tokens_ + policy_.token_ratio, policy_.max_tokens);
    hedges_ = std::min(hedges_ + policy_.token_ratio, kHedgeBurst);
    rescues_ = std::min(rescues_ + policy_.token_ratio, kRescueBurst * policy_.max_tokens);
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

  // Copies of overdue reads are earned as hedges are. They need no tokens, since failures at one
  // replica are no reason to leave reads stuck at another.
  bool take_rescue() { return take_one(rescues_); }

 private:
  static constexpr double kHedgeBurst = 100;
  static constexpr double kRescueBurst = 50;  // Times max_tokens.

  static bool take_one(double& ration) {
    if (ration < 1) return false;
    ration -= 1;
    return true;
  }

  const RetryBudget policy_;
  double tokens_;
  double hedges_ = kHedgeBurst;
  double rescues_;
  TimePoint same_loss_until_;
};

}  // namespace fanout::internal
