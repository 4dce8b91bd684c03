#include "fanout/client/internal/replicas/comparison.h"

#include <algorithm>
#include <cmath>

#include "fanout/base/random.h"

namespace fanout::internal {
namespace {

// The evidence that one of BreakerPolicy::failures stands for: a failure where one in eleven was
// expected. The default of five is thus reached by chance about once in 160,000 times.
constexpr double kEvidencePerFailure = 2.4;

// The log-likelihood ratio of `bad` out of `count`, against a true rate of `expected`.
double evidence(int bad, int count, double expected) {
  const double rate = static_cast<double>(bad) / count;
  if (rate <= expected) return 0;
  const double of_good = bad < count ? (count - bad) * std::log((1 - rate) / (1 - expected)) : 0;
  return (bad * std::log(rate / expected)) + of_good;
}

}  // namespace

Comparison::Comparison(const Endpoint& subject, std::span<Endpoint* const> fleet, Ticks now)
    : record_(subject.record), now_(now) {
  // One from each stretch of the list, since neighbours often share a zone and its troubles.
  const std::size_t stretches = std::min(fleet.size(), kMostPeers);
  for (std::size_t i = 0; i < stretches; ++i) {
    const Endpoint* peer = fleet[absl::Uniform<std::size_t>(
        random_bits(), i * fleet.size() / stretches, (i + 1) * fleet.size() / stretches)];
    if (peer != &subject) peers_.at(peer_count_++) = &peer->record;
  }
}

int Comparison::typical_bad_among(int count) const {
  std::array<int, kMostPeers> counts{};
  for (std::size_t i = 0; i < peer_count_; ++i) counts.at(i) = peers_.at(i)->bad_among(count, now_);
  const auto used = std::span(counts).first(peer_count_);
  const auto median = used.begin() + static_cast<std::ptrdiff_t>((peer_count_ - 1) / 2);
  std::ranges::nth_element(used, median);
  return *median;
}

bool Comparison::is_outlier(int failures) const {
  if (peer_count_ == 0) return false;
  constexpr int kLength = TrackRecord::kLength;
  failures = std::min(failures, kLength);
  // The peer's count is only a sample, so its true rate is taken to be somewhat higher.
  const int peer_bad = typical_bad_among(kLength);
  const double background = (peer_bad + std::sqrt(peer_bad) + 1) / (kLength + 1);
  // The short windows notice an outright failure quickly, and the long one a partial failure.
  return std::ranges::any_of(std::array{failures, 16, kLength}, [&](int window) {
    const int bad = record_.bad_among(window, now_);
    if (bad < failures) return false;
    const double recent = static_cast<double>(typical_bad_among(window)) / window;
    return evidence(bad, window, std::max(background, recent)) >= kEvidencePerFailure * failures;
  });
}

bool Comparison::peers_are_clean() const {
  return peer_count_ > 0 && typical_bad_among(TrackRecord::kLength) == 0;
}

bool Comparison::trouble_is_shared() const {
  constexpr int kLatest = 8;
  if (peer_count_ == 0) return false;
  const int peer_bad = typical_bad_among(kLatest);
  return peer_bad >= 2 && 2 * peer_bad >= record_.bad_among(kLatest, now_);
}

}  // namespace fanout::internal
