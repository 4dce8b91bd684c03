#include "fanout/client/bearer_token.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <chrono>
#include <utility>
#include <variant>

#include "fanout/base/ascii.h"
#include "fanout/base/text.h"
#include "fanout/proxy/cache.h"

namespace fanout {
namespace {

constexpr std::monostate kNothing;
constexpr internal::CacheKey kOnlyKey{&kNothing, 0};

internal::Filled fetch_token(const std::function<AccessToken()>& fetch) {
  const TimePoint start = now();
  const AccessToken token = fetch();
  const std::string_view value = ascii::trim(token.value);
  if (value.empty()) throw Error(absl::UnauthenticatedError("the fetched token is empty"));
  const Duration life = token.expires_in;
  if (internal::after(start, life) <= now()) {
    throw Error(absl::UnauthenticatedError("the fetched token has expired: see its expires_in"));
  }
  Metadata metadata = {{"authorization", absl::StrCat("Bearer ", internal::to_absl(value))}};
  return internal::filled_with(
      std::move(metadata),
      internal::Expiry{.fresh_until = internal::after(start, life - (life / 4)),
                       .usable_until = internal::after(start, life - (life / 20))});
}

// A token bucket, kept as the time at which it will be full again.
bool may_drop_a_token(TimePoint& drops_count_until) {
  constexpr Duration kInterval = std::chrono::seconds(10);
  constexpr int kBurst = 3;
  const TimePoint time = now();
  const TimePoint with_this_one = std::max(drops_count_until, time) + kInterval;
  if (with_this_one > time + (kBurst * kInterval)) return false;
  drops_count_until = with_this_one;
  return true;
}

}  // namespace

BearerToken::BearerToken(std::function<AccessToken()> fetch, std::source_location place)
    : store_(internal::CacheStore::make(
          {.name = "bearer token"}, internal::kCacheKeyType<std::monostate>,
          [fetch = std::move(fetch)](const void* /*key*/) { return fetch_token(fetch); }, place,
          internal::CacheStore::NotFound::kFailure)) {}

Metadata BearerToken::operator()(std::string_view /*method*/) const {
  return *internal::Access::proxy<Metadata>(store_->get(kOnlyKey, std::source_location::current()));
}

// Calls that were in flight with the old token are refused too, and must not cost the new one.
void BearerToken::rejected(const Metadata& sent) const {
  store_->discard_if(kOnlyKey, [&](const void* kept) {
    return static_cast<const Metadata*>(kept)->get("authorization") == sent.get("authorization") &&
           may_drop_a_token(*drops_count_until_);
  });
}

}  // namespace fanout
