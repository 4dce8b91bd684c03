#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>

#include <memory>
#include <vector>

#include "fanout/client/internal/config/config.h"
#include "fanout/loop/internal/timer.h"

namespace fanout::internal {

// Keeps a service's addresses up to date for one loop, from its target, DNS or its Resolver. It
// looks only when asked, so an idle service costs nothing.
class Discovery {
 public:
  // `changed` runs when a lookup has ended, and when another is allowed again.
  Discovery(Scheduler& loop, std::shared_ptr<const Config> config, Callback changed);
  Discovery(const Discovery&) = delete;
  Discovery& operator=(const Discovery&) = delete;
  ~Discovery() { *self_ = nullptr; }

  // The latest that were found.
  const std::vector<Address>& addresses() const { return addresses_; }

  // While there are none: what is being done about it, and why.
  ConnectionState state() const;
  const absl::Status& last_error() const { return last_error_; }

  // Starts a lookup if the addresses are old or `suspect`, unless there has just been one.
  void refresh(bool suspect) {
    if (!fixed_ && !looking_ && !pause_.armed() && (suspect || now() >= stale_at_)) look_up();
  }

 private:
  void look_up();
  void finish(absl::StatusOr<std::vector<Address>> found);

  Scheduler& loop_;
  const std::shared_ptr<const Config> config_;
  const Callback changed_;
  const bool fixed_;
  std::vector<Address> addresses_;
  absl::Status last_error_;
  bool looking_ = false;
  int lookups_in_a_row_ = 0;  // Without the addresses having had time to grow old.
  TimePoint stale_at_;
  Timer pause_{changed_};
  const std::shared_ptr<Discovery*> self_ = std::make_shared<Discovery*>(this);  // For a lookup.
};

}  // namespace fanout::internal
