#include "fanout/client/internal/replicas/replicas.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "fanout/base/random.h"
#include "fanout/client/internal/policy/limiter.h"
#include "fanout/loop/internal/scheduler.h"

namespace fanout::internal {
namespace {

// While nothing is ready, how long one address has before the next is tried beside it.
constexpr auto kStagger = std::chrono::milliseconds(250);

}  // namespace

Replicas::Replicas(Scheduler& loop, std::shared_ptr<const Config> config,
                   std::atomic<ConnectionState>& state, ServiceMetrics& metrics)
    : loop_(loop),
      config_(std::move(config)),
      state_(state),
      metrics_(metrics),
      discovery_(loop, config_, Callback::to<&Replicas::schedule_update>(this)),
      balancer_(config_->options.balancing),
      outliers_(loop, config_->options, metrics),
      connects_all_(config_->options.balancing != Balancing::kPickFirst) {
  adopt_addresses();
  update();
}

void Replicas::pick(Candidate& candidate) {
  if (survey_due_) survey();
  meet_demand();
  // Whoever waits already goes first.
  if ((waiting_.empty() || !update_job_.linked()) && serve(candidate)) return;
  if (const std::size_t limit = config_->options.max_queued_calls;
      waiting_count_ >= std::max(limit, config_->options.max_calls_in_flight.value_or(0))) {
    return candidate.refused(not_started(queue_full("a connection", limit)),
                             config_->backend.target.name);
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
      absl::StrAppend(&causes, "; ", endpoints_[i]->address().name, ": ", error.message());
  }
  if (causes.empty()) return {};
  return absl::UnavailableError(
      absl::StrCat("none of ", endpoints_.size(), " addresses can be used", causes));
}

void Replicas::schedule_update() {
  survey_due_ = true;
  if (!update_job_.linked()) (void)loop_.schedule(update_job_);
}

// Runs as a job, since a transport may not be destroyed from within a call that it made.
void Replicas::update() {
  survey();
  std::erase_if(retired_, [](const auto& endpoint) { return endpoint->in_flight() == 0; });
  const bool was_ready = std::exchange(was_ready_, !ready_.empty());
  if (!waiting_.empty() || (was_ready_ && !was_ready)) meet_demand();
  discovery_.catch_up();

  List<Candidate> unserved;
  unserved.splice_back(waiting_);
  while (Candidate* candidate = unserved.pop_front()) {
    --waiting_count_;
    if (serve(*candidate)) continue;
    ++waiting_count_;
    waiting_.push_back(*candidate);
  }
}

void Replicas::survey() {
  using enum ConnectionState;
  if (adopted_lookup_ != discovery_.last_lookup()) adopt_addresses();
  if (config_->options.balancing == Balancing::kPickFirst) select_first();
  ready_.clear();
  not_failed_.clear();
  idle_ = connecting_ = 0;
  for (const auto& endpoint : endpoints_) {
    if (endpoint->take_ended_connection()) endpoint->await_lookup(discovery_.expire());
    const ConnectionState state = endpoint->state();
    if (state == kReady) ready_.push_back(endpoint.get());
    if (state != kFailed) not_failed_.push_back(endpoint.get());
    idle_ += state == kIdle ? 1 : 0;
    connecting_ += state == kConnecting ? 1 : 0;
  }
  survey_due_ = false;
  dial_due_ = idle_ > 0;
  outliers_.set_replicas(ready_, endpoints_.size());
  balancer_.set_replicas(ready_, not_failed_);
  publish_state();
}

void Replicas::adopt_addresses() {
  adopted_lookup_ = discovery_.last_lookup();
  std::vector<std::unique_ptr<Endpoint>> old = std::exchange(endpoints_, {});
  absl::flat_hash_map<std::string, std::size_t> old_places;
  for (std::size_t i = 0; i < old.size(); ++i) old_places[old[i]->address().name] = i;
  absl::flat_hash_set<std::string> seen;
  for (const Address& address : discovery_.addresses()) {
    if (!seen.insert(address.name).second) continue;
    const auto known = old_places.find(address.name);
    endpoints_.push_back(known != old_places.end() ? std::move(old[known->second])
                                                   : make_endpoint(address));
  }
  if (config_->options.shuffle_addresses) std::ranges::shuffle(endpoints_, random_bits());
  // In the order of the list and not of the hash table, so that every run is the same.
  for (auto& endpoint : old) {
    if (endpoint) retire(std::move(endpoint));
  }
}

std::unique_ptr<Endpoint> Replicas::make_endpoint(const Address& address) {
  return std::make_unique<Endpoint>(loop_, *config_, address, ++endpoints_made_,
                                    Callback::to<&Replicas::schedule_update>(this));
}

void Replicas::retire(std::unique_ptr<Endpoint> endpoint) {
  if (selected_ == endpoint.get()) selected_ = nullptr;
  endpoint->retire();
  retired_.push_back(std::move(endpoint));
  if (!update_job_.linked()) (void)loop_.schedule(update_job_);
}

// As gRPC's pick_first: the first address that connects keeps all calls for as long as it is ready.
void Replicas::select_first() {
  const auto is_ready = [](const auto& endpoint) {
    return endpoint->state() == ConnectionState::kReady;
  };
  if (selected_ != nullptr && is_ready(selected_)) return;
  const auto first = std::ranges::find_if(endpoints_, is_ready);
  selected_ = first != endpoints_.end() ? first->get() : nullptr;
  if (selected_ == nullptr || connects_all_) return;
  // The others start afresh, so that the next search begins at the top of the list again.
  for (auto& endpoint : endpoints_) {
    const bool untouched =
        endpoint->state() == ConnectionState::kIdle && endpoint->last_error().ok();
    if (endpoint.get() == selected_ || untouched) continue;
    retire(std::exchange(endpoint, make_endpoint(endpoint->address())));
  }
}

void Replicas::publish_state() {
  using enum ConnectionState;
  metrics_.ready.set(ready_.size());
  metrics_.connecting.set(connecting_);
  metrics_.failed.set(endpoints_.size() - not_failed_.size());
  if (endpoints_.empty()) {
    state_ = discovery_.state();
  } else if (!ready_.empty()) {
    state_ = kReady;
  } else if (connecting_ > 0) {
    state_ = kConnecting;
  } else if (idle_ > 0) {
    state_ = kIdle;
  } else {
    state_ = discovery_.answer_expected() ? kConnecting : kFailed;
  }
}

// Does for a call what is put off while there are none: looking up and connecting.
void Replicas::meet_demand() {
  using enum Discovery::Trouble;
  const bool some_failed = not_failed_.size() < endpoints_.size();
  if (!ready_.empty()) {
    discovery_.refresh(some_failed ? kSomeFail : kNone);
  } else {
    // An address whose server has gone may swallow packets, and take connect_timeout to fail.
    const bool slow_to_connect = connecting_ > 0 && !stagger_.armed();
    discovery_.refresh(some_failed || endpoints_.empty() || slow_to_connect ? kNoneWorks : kNone);
    publish_state();
  }
  if (dial_due_) dial();
}

// Addresses are tried one after another until one is ready; then all the rest are connected.
void Replicas::dial() {
  if (ready_.empty() ? connecting_ > 0 && stagger_.armed() : !connects_all_) return;
  // Those that have never failed go first, so that a dead one cannot keep the others waiting.
  const auto is_sound = [](const Endpoint* endpoint) { return endpoint->last_error().ok(); };
  std::vector<Endpoint*> order;
  std::ranges::copy_if(not_failed_, std::back_inserter(order), is_sound);
  std::ranges::remove_copy_if(not_failed_, std::back_inserter(order), is_sound);
  for (Endpoint* endpoint : order) {
    if (endpoint->state() != ConnectionState::kIdle) continue;
    const bool held_back = discovery_.holds_back(endpoint->lookup_needed());
    if (!held_back) endpoint->connect();
    if (!ready_.empty()) continue;
    if (!held_back) loop_.set_timer(stagger_, loop_.now() + kStagger);
    break;
  }
  survey();
  dial_due_ = false;  // Whatever is still idle waits for a change.
}

bool Replicas::serve(Candidate& candidate) {
  if (Endpoint* endpoint = choose(candidate.preference())) {
    candidate.picked(*endpoint);
    return true;
  }
  if (state_ != ConnectionState::kFailed || candidate.waits_for_ready()) return false;
  candidate.refused({last_error(), Reach::kNotStarted}, endpoints_.size() == 1
                                                            ? endpoints_.front()->peer()
                                                            : config_->backend.target.name);
  return true;
}

Endpoint* Replicas::choose(const Preference& preference) {
  const bool keyed = preference.hash_key != nullptr;
  if (keyed && !std::exchange(connects_all_, true)) schedule_update();
  if (ready_.empty()) return nullptr;
  Endpoint* chosen = selected_;
  if (keyed) {
    // A key waits for its own replica, unless that has failed.
    chosen = &balancer_.choose_by_key(preference);
  } else if (chosen == nullptr) {
    chosen = &balancer_.choose(outliers_.in_service(), preference);
  }
  return chosen->state() == ConnectionState::kReady ? chosen : nullptr;
}

}  // namespace fanout::internal
