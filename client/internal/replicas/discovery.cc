#include "fanout/client/internal/replicas/discovery.h"

#include <absl/strings/str_cat.h>

#include <thread>
#include <utility>

#include "fanout/client/internal/policy/backoff.h"
#include "fanout/client/internal/replicas/target.h"
#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/loop.h"
#include "fanout/loop/scope.h"
#include "fanout/proxy/promise.h"

namespace fanout::internal {
namespace {

using Found = absl::StatusOr<std::vector<Address>>;

constexpr auto kLookupTimeout = std::chrono::seconds(10);

// getaddrinfo cannot be interrupted, so it gets a thread that nobody has to wait for.
Proxy<Found> addresses_of(const Target& target) {
  if (!target.addresses.empty()) return settled(Found(target.addresses));
  Promise<Found> promise;
  Proxy<Found> found = promise.proxy();
  std::thread([target, promise = std::move(promise)] {
    promise.set_value(look_up(target));
  }).detach();
  return found;
}

Found find_addresses(const Config& config) {
  const Target& target = config.backend.target;
  if (!config.options.resolver) return *addresses_of(target);

  std::vector<Proxy<Found>> lookups;
  for (const std::string& text : config.options.resolver->resolve(target.name)) {
    const absl::StatusOr<Target> replica = parse_target(text);
    if (!replica.ok()) throw Error(replica.status());
    lookups.push_back(addresses_of(*replica));
  }
  std::vector<Address> all;
  absl::Status why_none = absl::UnavailableError("the resolver found no replica");
  for (const Proxy<Found>& lookup : lookups) {
    const Found& found = *lookup;
    if (found.ok()) {
      all.insert(all.end(), found->begin(), found->end());
    } else {
      why_none = found.status();
    }
  }
  return all.empty() ? Found(why_none) : Found(std::move(all));
}

Found try_to_find_addresses(const Config& config) {
  try {
    const Scope scope({.timeout = kLookupTimeout});
    return find_addresses(config);
  } catch (...) {
    return absl::UnavailableError(
        absl::StrCat("cannot resolve ", config.backend.target.name, ": ", current_error().what()));
  }
}

}  // namespace

Discovery::Discovery(Scheduler& loop, std::shared_ptr<const Config> config, Callback changed)
    : loop_(loop),
      config_(std::move(config)),
      changed_(changed),
      fixed_(!config_->backend.target.addresses.empty()),
      addresses_(config_->backend.target.addresses) {}

ConnectionState Discovery::state() const {
  if (looking_) return ConnectionState::kConnecting;
  return pause_.armed() ? ConnectionState::kFailed : ConnectionState::kIdle;
}

void Discovery::look_up() {
  looking_ = true;
  if (last_error_.ok() && now() >= stale_at_) lookups_in_a_row_ = 0;
  // The lookup serves every request, so it inherits from none.
  Context nobody;
  const PlainHandler handler(loop_, nobody);
  spawn([self = self_, config = config_] {
    Found found = try_to_find_addresses(*config);
    if (*self != nullptr) (*self)->finish(std::move(found));
  });
}

void Discovery::finish(Found found) {
  looking_ = false;
  last_error_ = found.status();
  if (found.ok()) {
    addresses_ = *std::move(found);
    stale_at_ = after(now(), config_->options.resolve_interval);
  }
  const Duration pause = reconnect_backoff(++lookups_in_a_row_);
  loop_.set_timer(pause_, now() + std::min(pause, config_->options.resolve_interval));
  changed_();
}

}  // namespace fanout::internal
