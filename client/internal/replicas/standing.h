#pragma once

#include <cstdint>

#include "fanout/client/service_options.h"
#include "fanout/loop/clock.h"

namespace fanout::internal {

// Whether a replica gets calls, and if not, what it must do to get them again.
//
//   in service --> suspect ---> ejected <--> probation --> in service
//        ^------------'            ^            |
//                                  '-- trial <--'--------> in service
class Standing {
 public:
  enum class State : std::uint8_t {
    kInService,
    kSuspect,    // After one bad attempt. It gets only probes, at once, which clear or eject it.
    kEjected,    // It gets nothing until its pause is over.
    kProbation,  // The pause is over. It gets only probes.
    kTrial,      // For want of reads to copy it has been sent a real call. Otherwise as kEjected.
  };

  State state() const { return state_; }
  bool in_service() const { return state_ == State::kInService; }
  bool ejected() const { return !in_service() && state_ != State::kSuspect; }
  bool takes_probes() const { return state_ == State::kSuspect || state_ == State::kProbation; }

  // When it entered its state, and when it leaves it if nothing else happens.
  TimePoint since() const { return since_; }
  TimePoint until() const { return until_; }

  void suspect(const BreakerPolicy& policy);
  void eject(const BreakerPolicy& policy);
  void begin_trial(const BreakerPolicy& policy);
  void begin_probation();
  void readmit();

  // Each returns whether the probes so far settle the matter.
  bool count_good_probe() { return ++good_probes_ >= good_probes_needed_; }
  bool count_bad_probe();

 private:
  void enter(State state, Duration length);

  State state_ = State::kInService;
  int good_probes_ = 0;  // In a row.
  int good_probes_needed_ = 0;
  int bad_probes_left_ = 0;
  int relapses_ = 0;  // Ejections that came soon after a readmission.
  Duration pause_{};  // Zero if it has never been ejected.
  TimePoint since_;
  TimePoint until_ = kNever;
  TimePoint readmitted_at_;
};

}  // namespace fanout::internal
