#include "fanout/client/internal/replicas/endpoint.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cmath>

namespace fanout::internal {
namespace {

using Seconds = std::chrono::duration<double>;

// With no news for this long, a latency is believed to be e times lower.
constexpr Seconds kMemory(5);
constexpr double kWeightOfSample = 0.2;
constexpr Seconds kLatencyOfFailure(1);

std::string name_peer(const Target& target, const Address& address) {
  return target.addresses.empty() ? absl::StrCat(target.name, " (", address.name, ")")
                                  : address.name;
}

}  // namespace

std::uint64_t stable_hash(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a.
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return hash;
}

Endpoint::Endpoint(Scheduler& loop, const Config& config, const Address& address, Callback changed)
    : address_(address.name),
      peer_(name_peer(config.backend.target, address)),
      hash_(stable_hash(address.name)),
      changed_(changed),
      tracks_latency_(config.options.balancing == Balancing::kPowerOfTwoChoices),
      transport_(config.backend.make_transport(loop, address,
                                               Callback::to<&Endpoint::transport_changed>(this))),
      ejection_(config.options.ejection) {
  if (config.options.health_check) health_.emplace(loop, *transport_, config, changed);
}

ConnectionState Endpoint::state() const {
  const ConnectionState state = transport_->state();
  if (state != ConnectionState::kReady || !health_) return state;
  const std::optional<absl::Status>& verdict = health_->verdict();
  if (!verdict) return ConnectionState::kConnecting;
  return verdict->ok() ? ConnectionState::kReady : ConnectionState::kFailed;
}

absl::Status Endpoint::last_error() const {
  return health_ ? health_->verdict().value_or(transport_->last_error()) : transport_->last_error();
}

void Endpoint::transport_changed() {
  if (health_) health_->follow_transport();
  changed_();
}

Exchange* Endpoint::start(Attempt& attempt) {
  Exchange* exchange = transport_->start(attempt);
  if (exchange != nullptr) ++in_flight_;
  return exchange;
}

void Endpoint::attempt_ended(absl::StatusCode code, TimePoint started) {
  ejection_.record(code);
  if (tracks_latency_ && started != kNever) record_latency(code, started);
  if (--in_flight_ == 0 && retired_) changed_();
}

std::optional<double> Endpoint::log_latency(TimePoint time) const {
  if (!log_latency_) return std::nullopt;
  return *log_latency_ - ((time - measured_at_) / kMemory);
}

// Averaging logarithms keeps one stall from outweighing many quick replies.
void Endpoint::record_latency(absl::StatusCode code, TimePoint started) {
  const TimePoint time = now();
  const Seconds least = blames_server(code) ? kLatencyOfFailure : Seconds(1e-6);
  const double sample = std::log(std::max<Seconds>(time - started, least).count());
  // A cancelled attempt shows only that the replica is no quicker than this.
  if (code == absl::StatusCode::kCancelled && sample < log_latency_.value_or(INFINITY)) return;
  const double weight = std::max(kWeightOfSample, 1 - std::exp((measured_at_ - time) / kMemory));
  log_latency_ = std::lerp(log_latency_.value_or(sample), sample, weight);
  measured_at_ = time;
}

}  // namespace fanout::internal
