#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "fanout/client/internal/replicas/endpoint.h"

namespace fanout::internal {

// How one replica is doing against the others. It looks at a few of them, drawn at random, so its
// cost does not grow with the fleet. The typical peer is their median, which a minority of bad
// replicas cannot shift as they would a mean.
class Comparison {
 public:
  Comparison(const Endpoint& subject, std::span<Endpoint* const> fleet, Ticks now);

  // Whether it has done so much worse that chance is no explanation. `failures` in a row are just
  // enough beside peers that fail now and then; more are needed if they are spread out, or if the
  // peers fail often too.
  bool is_outlier(int failures) const;

  bool peers_are_clean() const;

  // Whether the others' latest attempts have gone about as badly as its own.
  bool trouble_is_shared() const;

 private:
  static constexpr std::size_t kMostPeers = 9;

  int typical_bad_among(int count) const;

  const TrackRecord& record_;
  const Ticks now_;
  std::array<const TrackRecord*, kMostPeers> peers_{};
  std::size_t peer_count_ = 0;
};

}  // namespace fanout::internal
