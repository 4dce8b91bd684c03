#include "fanout/client/deduplicate.h"

#include <memory>

#include "fanout/client/internal/call/shared_calls.h"
#include "fanout/loop/internal/context_guards.h"

namespace fanout {

Deduplicate::Deduplicate()
    : calls_(std::make_shared<internal::SharedCalls>(internal::SharedCalls::current())) {
  internal::require_on_stack(this, "Deduplicate");
  internal::SharedCalls::set_current(calls_);
}

Deduplicate::~Deduplicate() {
  calls_->end();
  internal::SharedCalls::set_current(calls_->outer());
}

}  // namespace fanout
