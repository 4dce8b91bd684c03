#pragma once

#include <functional>
#include <memory>
#include <source_location>
#include <string>
#include <string_view>

#include "fanout/loop/clock.h"
#include "fanout/loop/metadata.h"

namespace fanout {

namespace internal {
class CacheStore;
}

struct AccessToken {
  std::string value;  // Without "Bearer ". Space around it is dropped.

  // Counted from the start of the fetch.
  Duration expires_in = std::chrono::hours(1);
};

// Credentials that send "authorization: Bearer ...", with one token for all calls, loops and
// copies. Give it as CallOptions::credentials, to services of either kind.
//
// Once three quarters of a token's life have passed, the next call has a new one fetched, and does
// not wait for it. A token is not sent in the last twentieth of its life, nor after a server has
// answered it with UNAUTHENTICATED. Such answers cost three tokens at once and then one every ten
// seconds at most, since an endpoint that refuses every token is not helped by another.
class BearerToken {
 public:
  // `fetch` runs as the fill of a Cache does: it may wait, and must own what it uses.
  explicit BearerToken(std::function<AccessToken()> fetch,
                       std::source_location place = std::source_location::current());

  // Waits if there is no token that may be sent.
  Metadata operator()(std::string_view method = {}) const;

  // A server has refused `sent`, which operator() gave. The client calls this by itself, unless the
  // BearerToken is hidden inside another function.
  void rejected(const Metadata& sent) const;

 private:
  std::shared_ptr<internal::CacheStore> store_;

  // When the tokens that were dropped so far will no longer count. The store's lock guards it.
  std::shared_ptr<TimePoint> drops_count_until_ = std::make_shared<TimePoint>(TimePoint::min());
};

}  // namespace fanout
