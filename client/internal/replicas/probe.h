#pragma once

#include <absl/status/status.h>

#include <string>
#include <string_view>

#include "fanout/client/internal/policy/verdict.h"
#include "fanout/client/internal/replicas/overdue_watch.h"
#include "fanout/client/internal/wire/transport.h"
#include "fanout/loop/internal/scheduler/timer.h"

namespace fanout::internal {

// A copy of a visitor's read, sent to a replica that is out of service to see how it does. The read
// itself goes to another replica and does not wait for the copy, so a probe can spoil no page.
class Probe final : Attempt, OpaqueRequest {
 public:
  class Owner {
   public:
    // The owner may destroy the probe.
    virtual void probe_ended(Probe& probe, Verdict verdict) = 0;

   protected:
    ~Owner() = default;
  };

  Probe(Owner& owner, const CallHead& head, std::string_view request);
  Probe(const Probe&) = delete;
  Probe& operator=(const Probe&) = delete;
  ~Probe() { cancel(); }

  // False if the replica's queue is full.
  bool start(Scheduler& loop, Endpoint& endpoint);

  // The owner hears no more.
  void cancel();

  Flight& flight() { return flight_; }

 private:
  void expire();

  const CallHead& head() const override { return head_; }
  OpaqueRequest& request() override { return *this; }
  Answer& answer() override { return answer_; }
  Traffic& traffic() override { return traffic_; }
  void ended(Outcome outcome) override;

  Owner& owner_;
  const std::string path_;
  const std::string request_;
  CallHead head_;
  Answer answer_;
  Traffic traffic_;
  Flight flight_;
  Exchange* exchange_ = nullptr;
  Timer deadline_{Callback::to<&Probe::expire>(this)};
};

}  // namespace fanout::internal
