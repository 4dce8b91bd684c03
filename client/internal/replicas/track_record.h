#pragma once

#include <bit>
#include <chrono>
#include <cstdint>

namespace fanout::internal {

// Attempts are timed by a count of ticks, which costs a healthy call no reading of the clock.
using Ticks = std::int64_t;
inline constexpr std::chrono::milliseconds kTick{25};
inline constexpr Ticks kTicksPerSecond = std::chrono::seconds(1) / kTick;

// Which of a replica's latest attempts went badly, by failing or by becoming overdue.
class TrackRecord {
 public:
  static constexpr int kLength = 64;

  void add_good(Ticks now) { append(0, now); }
  void add_bad(Ticks now) {
    history_ = history(now);
    append(1, now);
    last_bad_ = now;
  }
  void clear() { history_ = 0; }

  // Among the latest `count`, from 1 to kLength.
  int bad_among(int count, Ticks now) const {
    return std::popcount(history(now) << (kLength - count));
  }
  int bad_in_a_row() const { return std::countr_one(history_); }

  // Whether it gets so few calls that evidence against it would take seconds to gather.
  bool is_sparse(Ticks now) const { return now - earlier_mark_ > kTicksPerSecond; }

 private:
  static constexpr Ticks kLongAgo = -1'000'000;
  static constexpr std::uint32_t kAttemptsPerMark = 16;

  void append(std::uint64_t bit, Ticks now) {
    history_ = (history_ << 1) | bit;
    if (++attempts_ % kAttemptsPerMark != 0) return;
    earlier_mark_ = mark_;
    mark_ = now;
  }

  // With little traffic, 64 attempts reach back for minutes. Trouble that is over is forgotten.
  std::uint64_t history(Ticks now) const {
    const bool recovered = std::countr_zero(history_) >= 3 && now - last_bad_ > 2 * kTicksPerSecond;
    return recovered ? 0 : history_;
  }

  std::uint64_t history_ = 0;  // The lowest bit is the latest attempt.
  std::uint32_t attempts_ = 0;
  Ticks last_bad_ = kLongAgo;
  Ticks mark_ = kLongAgo;
  Ticks earlier_mark_ = kLongAgo;
};

}  // namespace fanout::internal
