#include "fanout/client/internal/replicas/probe.h"

#include <utility>

#include "fanout/client/internal/replicas/endpoint.h"
#include "fanout/loop/internal/scheduler.h"

namespace fanout::internal {

Probe::Probe(Owner& owner, const CallHead& head, std::string_view request)
    : owner_(owner), path_(head.path), request_(request), head_(head) {
  // The probe may outlive the call that it copies, and its trace.
  head_.path = path_;
  head_.span = nullptr;
  head_.credentials = nullptr;  // The transport fetches them anew.
  flight_.kind = Flight::Kind::kProbe;
}

bool Probe::start(Scheduler& loop, Endpoint& endpoint) {
  exchange_ = endpoint.start(*this);
  if (exchange_ == nullptr) return false;
  if (head_.deadline != kNever) loop.set_timer(deadline_, head_.deadline);
  return true;
}

void Probe::cancel() {
  deadline_.cancel();
  if (exchange_ != nullptr) std::exchange(exchange_, nullptr)->cancel();
}

void Probe::expire() {
  const bool sent = std::exchange(exchange_, nullptr)->cancel();
  owner_.probe_ended(*this, sent ? Verdict::kFailed : Verdict::kNone);
}

void Probe::ended(Outcome outcome) {
  exchange_ = nullptr;
  owner_.probe_ended(*this, verdict_of(outcome));
}

}  // namespace fanout::internal
