#include "fanout/client/internal/replicas/replicas.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "fanout/client/internal/policy/limiter.h"
#include "fanout/loop/internal/scheduler.h"

namespace fanout::internal {
namespace {

// While nothing is ready, how long one address has before the next is tried beside it.
constexpr auto kStagger = std::chrono::milliseconds(250);

}  // namespace

Replicas::Replicas(Scheduler& loop, std::shared_ptr<const Config> config,
                   std::atomic<ConnectionState>& state, ServiceGauges& gauges)
    : loop_(loop),
      config_(std::move(config)),
      state_(state),
      gauges_(gauges),
      discovery_(loop, config_, Callback::to<&Replicas::schedule_update>(this)),
      balancer_(config_->options.balancing) {
  update();
}

void Replicas::pick(Candidate& candidate) {
  if (update_job_.linked()) survey();
  meet_demand();
  // Whoever waits already goes first.
  if ((waiting_.empty() || !update_job_.linked()) && serve(candidate)) return;
  if (const std::size_t limit = config_->options.max_queued_calls;
      waiting_count_ >= std::max(limit, config_->options.max_calls_in_flight.value_or(0))) {
    return candidate.refused(queue_full("a connection", limit), config_->backend.target.name);
  }
  ++waiting_count_;
  waiting_.push_back(candidate);
}

void Replicas::withdraw(Candidate& candidate) {
  if (!candidate.linked()) return;
  candidate.unlink();
  --waiting_count_;
}

absl::Status Replicas::last_error() const {
  if (endpoints_.empty()) return discovery_.last_error();
  if (endpoints_.size() == 1) return endpoints_.front()->last_error();
  constexpr std::size_t kMostNamed = 3;
  std::string causes;
  for (std::size_t i = 0; i < std::min(endpoints_.size(), kMostNamed); ++i) {
    const absl::Status error = endpoints_[i]->last_error();
    if (!error.ok())
      absl::StrAppend(&causes, "; ", endpoints_[i]->address(), ": ", error.message());
  }
  if (causes.empty()) return {};
  return absl::UnavailableError(
      absl::StrCat("none of ", endpoints_.size(), " addresses can be used", causes));
}

void Replicas::schedule_update() {
  if (!update_job_.linked()) (void)loop_.schedule(update_job_);
}

void Replicas::update() {
  adopt_addresses();
  std::erase_if(retired_, [](const auto& endpoint) { return endpoint->in_flight() == 0; });
  survey();
  const bool was_ready = std::exchange(was_ready_, !ready_.empty());
  if (!waiting_.empty() || (was_ready_ && !was_ready)) meet_demand();

  List<Candidate> unserved;
  unserved.splice_back(waiting_);
  while (Candidate* candidate = unserved.pop_front()) {
    --waiting_count_;
    if (serve(*candidate)) continue;
    ++waiting_count_;
    waiting_.push_back(*candidate);
  }
}

void Replicas::adopt_addresses() {
  absl::flat_hash_map<std::string, std::unique_ptr<Endpoint>> old;
  for (auto& endpoint : std::exchange(endpoints_, {})) old[endpoint->address()].swap(endpoint);
  absl::flat_hash_set<std::string> seen;
  for (const Address& address : discovery_.addresses()) {
    if (!seen.insert(address.name).second) continue;
    auto known = old.extract(address.name);
    endpoints_.push_back(
        known ? std::move(known.mapped())
              : std::make_unique<Endpoint>(loop_, *config_, address,
                                           Callback::to<&Replicas::schedule_update>(this)));
  }
  for (auto& [address, endpoint] : old) {
    endpoint->retire();
    retired_.push_back(std::move(endpoint));
  }
}

void Replicas::survey() {
  using enum ConnectionState;
  ready_.clear();
  hopeful_.clear();
  idle_ = connecting_ = 0;
  for (const auto& endpoint : endpoints_) {
    const ConnectionState state = endpoint->state();
    if (state == kReady) ready_.push_back(endpoint.get());
    if (state != kFailed) hopeful_.push_back(endpoint.get());
    idle_ += state == kIdle ? 1 : 0;
    connecting_ += state == kConnecting ? 1 : 0;
  }
  gauges_.ready.set(ready_.size());
  gauges_.connecting.set(connecting_);
  gauges_.failed.set(endpoints_.size() - hopeful_.size());
  if (endpoints_.empty()) {
    state_ = discovery_.state();
  } else if (!ready_.empty()) {
    state_ = kReady;
  } else if (connecting_ > 0) {
    state_ = kConnecting;
  } else {
    state_ = idle_ > 0 ? kIdle : kFailed;
  }
}

// Addresses are tried one after another until one is ready; then all the rest are connected.
void Replicas::meet_demand() {
  discovery_.refresh(/*suspect=*/hopeful_.size() < endpoints_.size() || endpoints_.empty());
  if (endpoints_.empty()) return survey();
  if (idle_ == 0 || (ready_.empty() && connecting_ > 0 && stagger_.armed())) return;
  // Those that have not failed go first, so that a dead one cannot keep the others waiting.
  const auto is_sound = [](const Endpoint* endpoint) { return endpoint->last_error().ok(); };
  std::vector<Endpoint*> order;
  std::ranges::copy_if(hopeful_, std::back_inserter(order), is_sound);
  std::ranges::remove_copy_if(hopeful_, std::back_inserter(order), is_sound);
  for (Endpoint* endpoint : order) {
    if (endpoint->state() != ConnectionState::kIdle) continue;
    endpoint->connect();
    if (!ready_.empty()) continue;
    loop_.set_timer(stagger_, loop_.now() + kStagger);
    break;
  }
  survey();
}

bool Replicas::serve(Candidate& candidate) {
  if (Endpoint* endpoint = choose(candidate.preference())) {
    candidate.picked(*endpoint);
    return true;
  }
  if (state_ != ConnectionState::kFailed || candidate.waits_for_ready()) return false;
  candidate.refused(last_error(), endpoints_.size() == 1 ? endpoints_.front()->peer()
                                                         : config_->backend.target.name);
  return true;
}

Endpoint* Replicas::choose(const Preference& preference) {
  if (ready_.empty()) return nullptr;
  // A key waits for its own replica, unless that has failed.
  Endpoint& chosen =
      balancer_.choose(preference.hash_key != nullptr ? hopeful_ : ready_, preference);
  return chosen.state() == ConnectionState::kReady ? &chosen : nullptr;
}

}  // namespace fanout::internal
