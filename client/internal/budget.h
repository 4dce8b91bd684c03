#pragma once

#include <algorithm>

#include "fanout/client/service_options.h"

namespace fanout::internal {

// A RetryBudget at work.
class Budget {
 public:
  explicit Budget(RetryBudget policy) : policy_(policy), tokens_(policy.max_tokens) {}

  void record_success() {
    tokens_ = std::min(tokens_ + policy_.token_ratio, policy_.max_tokens);
    hedges_ = std::min(hedges_ + policy_.token_ratio, kHedgeBurst);
  }
  void record_failure() { tokens_ = std::max(tokens_ - 1, 0.0); }

  bool allows_retry() const { return tokens_ > policy_.max_tokens / 2; }

  // A backend that is slow but does not fail takes no tokens, so hedges are rationed as well: in
  // the long run, token_ratio for each success.
  bool take_hedge() {
    if (!allows_retry() || hedges_ < 1) return false;
    hedges_ -= 1;
    return true;
  }

 private:
  static constexpr double kHedgeBurst = 100;

  const RetryBudget policy_;
  double tokens_;
  double hedges_ = kHedgeBurst;
};

}  // namespace fanout::internal
