#include "fanout/client/internal/call/dispatch.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <utility>

#include "fanout/base/text.h"
#include "fanout/client/internal/policy/backoff.h"

namespace fanout::internal {
namespace {

constexpr int kMostAttempts = 5;

// How long the server asks to be left alone, if it does. Duration::max() means for good.
std::optional<Duration> pushback_of(const Metadata& trailers) {
  const std::optional<std::string_view> text = trailers.get("grpc-retry-pushback-ms");
  if (!text) return std::nullopt;
  std::int32_t milliseconds = 0;
  if (!absl::SimpleAtoi(to_absl(*text), &milliseconds) || milliseconds < 0) return Duration::max();
  return std::chrono::milliseconds(milliseconds);
}

}  // namespace

Dispatch::Dispatch(Owner& owner, const Plan& plan, Result& result)
    : owner_(owner), plan_(plan), result_(result) {}

Dispatch::~Dispatch() = default;

void Dispatch::start(Channel& channel) {
  if (channel.breaker().open() && !channel.breaker().take_probe()) {
    result_.status = absl::UnavailableError(
        "the circuit_breaker is open, since the latest calls to this service have all failed");
  } else {
    result_.status = channel.limiter().enter(ticket_);
  }
  if (!result_.status.ok()) return owner_.dispatch_ended();
  channel_ = &channel;
  if (ticket_.admitted()) admitted();
}

void Dispatch::admitted() {
  result_.attempts = 1;
  first_.begin();
}

void Dispatch::next_attempt() {
  if (MethodMetrics* metrics = plan_.method->metrics(plan_.head.path)) {
    metrics->attempt_added(/*is_hedge=*/any_live());
  }
  later_.push_back(std::make_unique<Try>(*this, result_.attempts++));
  later_.back()->begin();
}

void Dispatch::plan_hedge() {
  if (repeats_over_ || timer_.armed() || result_.attempts >= attempts_allowed()) return;
  const HedgePolicy& hedge = *plan_.hedge;
  const auto delay =
      hedge.delay ? hedge.delay : plan_.method->latencies.percentile(hedge.percentile);
  if (delay) channel_->loop().set_timer(timer_, after(now(), *delay));
}

// With an attempt still live this is a hedge's delay, and otherwise a pause after a failure.
void Dispatch::timer_fired() {
  if (!any_live() || (!repeats_over_ && channel_->budget().take_hedge())) next_attempt();
}

void Dispatch::try_succeeded(Try& winner, Outcome outcome) {
  channel_->budget().record_success();
  // When a copy wins, the first attempt is known to take at least this long.
  if (plan_.hedge != nullptr && first_.started_ != kNever) {
    plan_.method->latencies.record(now() - first_.started_);
  }
  if (!channel_->config().options.interceptors.empty()) result_.peer = winner.endpoint_->peer();
  result_.status = absl::OkStatus();
  result_.headers = std::move(winner.headers_);
  result_.trailers = std::move(outcome.trailers);
  result_.reply = std::move(winner.reply_);
  finish();
}

void Dispatch::try_failed(Try& loser, Outcome outcome, std::string_view peer) {
  result_.maybe_executed |= outcome.reach == Reach::kMaybeExecuted;
  const Sequel sequel = plan_repeat(outcome);
  // Nothing that befalls a copy ends a call that has another attempt live.
  const bool goes_on = sequel == Sequel::kRepeat ||
                       (any_live() && (sequel == Sequel::kExhausted || loser.number_ > 0));
  result_.status = std::move(outcome.status);
  result_.peer = peer;
  result_.headers = std::move(loser.headers_);
  result_.trailers = std::move(outcome.trailers);
  if (!goes_on) finish();
}

Dispatch::Sequel Dispatch::plan_repeat(const Outcome& outcome) {
  if (plan_.retry == nullptr && plan_.hedge == nullptr) return Sequel::kFatal;
  const auto& codes = plan_.retry != nullptr ? plan_.retry->codes : plan_.hedge->non_fatal_codes;
  const bool listed = std::ranges::count(codes, outcome.status.code()) > 0;
  const std::optional<Duration> pushback = pushback_of(outcome.trailers);
  if (listed || pushback == Duration::max()) {
    Budget& budget = channel_->budget();
    outcome.connection_lost ? budget.record_lost_connection() : budget.record_failure();
  }

  Duration delay = Duration::zero();
  if (pushback) {
    delay = *pushback;
    failures_since_pushback_ = 0;
  } else if (const RetryPolicy* retry = plan_.retry) {
    delay = backoff(++failures_since_pushback_, retry->initial_backoff, retry->backoff_multiplier,
                    retry->max_backoff);
  }
  // A pause that outlasts the deadline would only hide this failure behind a later one.
  const TimePoint when = after(now(), delay);
  if (listed && !repeats_over_ && result_.attempts < attempts_allowed() &&
      when < plan_.head.deadline && owner_.can_resend() && channel_->budget().allows_retry()) {
    channel_->loop().set_timer(timer_, when);
    return Sequel::kRepeat;
  }
  repeats_over_ = true;
  timer_.cancel();
  return listed ? Sequel::kExhausted : Sequel::kFatal;
}

void Dispatch::finish() {
  release(absl::StatusCode::kCancelled);
  owner_.dispatch_ended();
}

void Dispatch::abort(const absl::Status& status) {
  if (channel_ == nullptr) return;
  result_.status = status;
  if (latest().exchange_ != nullptr) {
    result_.peer = latest().endpoint_->peer();
    result_.headers = latest().headers_;
  }
  release(status.code());
}

void Dispatch::release(absl::StatusCode code_of_live_attempts) {
  timer_.cancel();
  first_.stop(code_of_live_attempts);
  for (const auto& other : later_) other->stop(code_of_live_attempts);
  if (result_.attempts > 0) channel_->record_outcome(result_.status.code());
  std::exchange(channel_, nullptr)->limiter().leave(ticket_);
}

std::string Dispatch::progress() const {
  if (channel_ == nullptr) return "before the call was sent";
  if (result_.attempts == 0) return "while the call waited for max_calls_in_flight";
  if (!latest().linked()) return "with no reply";
  const absl::Status cause = channel_->replicas().last_error();
  return absl::StrCat("while connecting", cause.ok() ? "" : ": ", cause.message());
}

Exchange* Dispatch::exchange() const { return latest().exchange_; }

int Dispatch::attempts_allowed() const {
  return std::min(plan_.retry != nullptr ? plan_.retry->max_attempts : plan_.hedge->max_attempts,
                  kMostAttempts);
}

bool Dispatch::any_live() const {
  return first_.live() || std::ranges::any_of(later_, [](const auto& t) { return t->live(); });
}

}  // namespace fanout::internal
