#include "fanout/client/service.h"

#include "fanout/base/spares.h"
#include "fanout/client/internal/call/channel_set.h"
#include "fanout/client/internal/call/warm_up.h"
#include "fanout/client/internal/config/settings.h"
#include "fanout/client/internal/grpc/backend.h"

namespace fanout {

Service::Service(std::string_view target, ServiceOptions options)
    : Service(internal::bind_grpc(internal::http2_backend(target, options), std::move(options))) {}

Service Service::with(CallOptions options) const {
  internal::validate(options);
  // Programs do this for each call, so the memory comes from the pool.
  const internal::spares::Allocator<CallOptions> pool;
  if (!binding_.options) {
    return Service(internal::Binding{binding_.channels,
                                     std::allocate_shared<CallOptions>(pool, std::move(options))});
  }
  auto merged = std::allocate_shared<CallOptions>(pool, *binding_.options);
  internal::override_options(*merged, std::move(options));
  return Service(internal::Binding{binding_.channels, std::move(merged)});
}

Proxy<void> Service::connect(Place place) const {
  return internal::Access::proxy<void>(internal::warm_up(binding_, place));
}

ConnectionState Service::state() const {
  if (const auto& own = binding_.channels->config().backend.own_state)
    return own(/*connect=*/false);
  const internal::Channel* channel = binding_.channels->find(internal::loop_for_calls());
  return channel != nullptr ? channel->state() : ConnectionState::kIdle;
}

}  // namespace fanout
