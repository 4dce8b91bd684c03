#include <algorithm>
#include <utility>

#include "fanout/client/internal/call/dispatch.h"
#include "fanout/proxy/internal/tracing/recorder.h"

namespace fanout::internal {
namespace {

// A server that passes a call over this often is not merely recycling its connections.
constexpr int kMostTimesPassedOver = 10;

// A pool may hold several connections that their server has closed.
constexpr int kMostTimesStale = 3;

}  // namespace

void Dispatch::CallAttempt::begin() { dispatch_.channel_->replicas().pick(*this); }

void Dispatch::CallAttempt::stop(absl::StatusCode code) {
  dispatch_.channel_->replicas().withdraw(*this);
  if (exchange_ == nullptr) return;
  const bool sent = std::exchange(exchange_, nullptr)->cancel();
  dispatch_.result_.maybe_executed |= sent;
  leave_endpoint(code, sent ? verdict_of(code, head().shape) : Verdict::kNone);
}

void Dispatch::CallAttempt::leave_endpoint(absl::StatusCode code, Verdict verdict) {
  if (head().span != nullptr) trace(code, flight_.endpoint->peer());
  rescue_hook_.unlink();
  dispatch_.channel_->replicas().outliers().attempt_ended(flight_, verdict);
}

void Dispatch::CallAttempt::trace(absl::StatusCode code, std::string_view peer) {
  const SpanRef& span = *head().span;
  const TimePoint time = now();
  span.recorder->add(Trace::Attempt{span.index, code, std::string(peer),
                                    std::min(flight_.started, time), time, traffic_.request_bytes,
                                    traffic_.reply_bytes});
  traffic_ = {};
}

Preference Dispatch::CallAttempt::preference() const {
  const Repeats* repeats = dispatch_.repeats_.get();
  if (repeats == nullptr) return {dispatch_.plan_.hash_key, {}};
  return {dispatch_.plan_.hash_key, {repeats->tried.data(), repeats->tried.size()}};
}

void Dispatch::CallAttempt::picked(Endpoint& endpoint) {
  exchange_ = endpoint.start(*this);
  if (exchange_ == nullptr) {
    const std::size_t limit = dispatch_.channel_->config().options.max_queued_calls;
    return refused(queue_full("a stream", limit), endpoint.peer());
  }
  if (dispatch_.plan_.hedge != nullptr || head().span != nullptr) flight_.started = now();
  watch(endpoint);
  if (dispatch_.plan_.hedge == nullptr) return;
  dispatch_.repeats().tried.push_back(endpoint.id());
  dispatch_.plan_hedge();
}

// Shows the attempt to the outlier detector, which may rescue it, and lends a read for a probe.
void Dispatch::CallAttempt::watch(Endpoint& endpoint) {
  OutlierDetector& outliers = dispatch_.channel_->replicas().outliers();
  if (!outliers.active()) return outliers.attempt_began(flight_, endpoint, nullptr);
  const Plan& plan = dispatch_.plan_;
  const bool unary = plan.head.shape == CallShape::kUnary;
  const bool read = unary && plan.effects == Effects::kNone && dispatch_.policy_attempts() > 1;
  flight_.kind = read ? Flight::Kind::kRead : Flight::Kind::kOther;
  // How long a stream lasts says nothing of its replica.
  outliers.attempt_began(flight_, endpoint, unary ? &plan.method->pace : nullptr);
  if ((unary || plan.head.shape == CallShape::kServerStream) && dispatch_.may_rescue()) {
    endpoint.rescuable_attempts.push_back(rescue_hook_);
  }
}

void Dispatch::CallAttempt::refused(absl::Status status, std::string_view peer) {
  if (head().span != nullptr) trace(status.code(), peer);
  dispatch_.verdict_ = absl::IsResourceExhausted(status) ? Verdict::kNone : Verdict::kFailed;
  dispatch_.attempt_failed(*this, {std::move(status), Reach::kNotStarted}, peer,
                           /*by_outlier=*/false);
}

void Dispatch::CallAttempt::reply_begun() {
  // A hedge that has begun to answer may still fail, and then the first attempt must not suffer.
  if (number_ == 0 || dispatch_.plan_.hedge == nullptr) dispatch_.committed_ = true;
  // A stream's reader may already have seen this replica's answer.
  if (head().shape != CallShape::kUnary) rescue_hook_.unlink();
}

void Dispatch::CallAttempt::ended(Outcome outcome) {
  exchange_ = nullptr;
  const Verdict verdict = verdict_of(outcome);
  leave_endpoint(outcome.status.code(), verdict);
  if (outcome.status.ok()) return dispatch_.attempt_succeeded(*this);

  const Endpoint& endpoint = *flight_.endpoint;
  if (dispatch_.plan_.hedge == nullptr && verdict != Verdict::kNone) {
    dispatch_.repeats().tried.push_back(endpoint.id());
  }
  dispatch_.result_.maybe_executed |=
      outcome.reach == Reach::kMaybeExecuted || outcome.reach == Reach::kStale;
  if (may_resend(outcome.reach)) {
    answer_ = {};
    return begin();
  }
  dispatch_.verdict_ = verdict;
  dispatch_.attempt_failed(*this, std::move(outcome), endpoint.peer(),
                           /*by_outlier=*/!endpoint.standing.in_service());
}

// What provably never ran is sent again whatever its effects, and takes no token. So is a
// repeatable call that met a connection which its server had already closed.
bool Dispatch::CallAttempt::may_resend(Reach reach) {
  if (!dispatch_.owner_.can_resend()) return false;
  if (reach == Reach::kPassedOver) return times_passed_over_++ < kMostTimesPassedOver;
  if (reach == Reach::kRefused) return !std::exchange(was_refused_, true);
  if (reach == Reach::kStale) {
    const bool repeatable = dispatch_.plan_.retry != nullptr || dispatch_.plan_.hedge != nullptr;
    return repeatable && times_stale_++ < kMostTimesStale;
  }
  return reach == Reach::kNotSent;
}

}  // namespace fanout::internal
