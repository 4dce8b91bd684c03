#include <absl/strings/cord.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <mutex>

#include "fanout/client/grpc.h"
#include "fanout/client/reply.h"
#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/internal/shared_loop.h"

namespace fanout {
namespace {

constexpr auto kPollInterval = std::chrono::milliseconds(10);

ScopeOptions options_of(const grpc::ServerContextBase& context,
                        const std::vector<std::string>& forward) {
  ScopeOptions options;
  if (context.deadline() != std::chrono::system_clock::time_point::max()) {
    options.timeout = context.deadline() - std::chrono::system_clock::now();
  }
  for (const auto& [key, value] : context.client_metadata()) {
    const absl::string_view name(key.data(), key.size());
    if (std::ranges::any_of(forward,
                            [&](const auto& f) { return absl::EqualsIgnoreCase(f, name); })) {
      options.metadata.add(std::string(name), std::string(value.data(), value.size()));
    }
  }
  return options;
}

}  // namespace

// grpc++ tells a handler of its cancellation only when asked, so the shared loop asks.
struct ServerScope::Watch {
  void poll() {
    std::shared_ptr<Watch> last;
    const std::lock_guard lock(mutex);
    // grpc++ reports a passed deadline as a cancellation too, but here that is an error of waits.
    const bool watching = context != nullptr && now() + kPollInterval < deadline && !loop.closing();
    timer.cancel();
    shutdown.unlink();
    if (watching && !context->IsCancelled()) {
      loop.on_shutdown(shutdown);
      return loop.set_timer(timer, now() + kPollInterval);
    }
    if (watching) scope->cancel();
    last = std::move(self);
  }

  internal::Scheduler& loop = internal::shared_loop();
  std::mutex mutex;
  const grpc::ServerContextBase* context = nullptr;  // Null once the scope has ended.
  Scope* scope = nullptr;
  TimePoint deadline;
  std::shared_ptr<Watch> self;  // While the loop uses it.
  internal::Hook start{internal::Callback::to<&Watch::poll>(this)};
  internal::Hook shutdown{internal::Callback::to<&Watch::poll>(this)};
  internal::Timer timer{internal::Callback::to<&Watch::poll>(this)};
};

ServerScope::ServerScope(const grpc::ServerContextBase& context,
                         const std::vector<std::string>& forward)
    : scope_(options_of(context, forward)), watch_(std::make_shared<Watch>()) {
  watch_->context = &context;
  watch_->scope = &scope_;
  watch_->deadline = current_deadline();
  watch_->self = watch_;
  if (!watch_->loop.schedule(watch_->start)) watch_->self.reset();
}

ServerScope::~ServerScope() {
  const std::lock_guard lock(watch_->mutex);
  watch_->context = nullptr;
}

grpc::Status to_grpc_status(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message()),
          std::string(status.GetPayload(kRichStatusPayload).value_or(absl::Cord()))};
}

}  // namespace fanout
