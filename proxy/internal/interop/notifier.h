#pragma once

#include "fanout/loop/internal/context.h"
#include "fanout/proxy/internal/operation.h"

namespace fanout::internal {

// Tells foreign code that a proxy has settled. It goes on without handles of its own.
class Notifier : public Operation {
 protected:
  explicit Notifier(Handle source);

  // Called exactly once, as a `then` function is: with the source, or with a CANCELLED result if
  // this is cancelled or its loop destroyed first. The notifier keeps no other handle to either.
  virtual void complete_with(Handle settled) = 0;

 private:
  void start() final { watch({&input_, 1}); }
  void input_settled(std::size_t index) final;
  void stop(Stop reason) final;
  void refuse(const Error& cause) final;
  void finish(Handle settled);

  Input input_;
  Context context_;
};

}  // namespace fanout::internal
