#pragma once

#include <memory>
#include <string_view>

#include "fanout/client/internal/call/call.h"
#include "fanout/client/internal/call/shared_calls.h"
#include "fanout/client/internal/wire/credentials.h"

namespace fanout::internal {

// The step of a read that is made under a Deduplicate. It has the call take the result of an
// identical one, or else sends it, and lists it for later ones to follow.
class Call::Deduplication {
 public:
  Deduplication(Call& call, std::shared_ptr<SharedCalls> calls);

  // Once the call's plan is complete.
  void start();

  // The call's input, which is the identical call, has settled.
  void leader_settled();

  // What completes "the call waited for ...", or empty.
  std::string_view waiting_for() const { return waiting_for_; }

  // The call whose result this one took, or null.
  const Call* followed() const { return followed_ ? &static_cast<Call&>(*followed_) : nullptr; }

  // Lets go of all but followed().
  void clean_up();

 private:
  void credentials_fetched();
  void follow_or_lead();
  void send();

  Call& call_;
  std::shared_ptr<SharedCalls> calls_;
  CredentialFetch credentials_{Callback::to<&Deduplication::credentials_fetched>(this)};
  std::string_view waiting_for_;
  Input leader_;  // The identical call, while this one waits for it.
  Handle followed_;
};

}  // namespace fanout::internal
