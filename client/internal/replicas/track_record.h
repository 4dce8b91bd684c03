#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

namespace fanout::internal {

// Which of a replica's latest 64 attempts went badly.
class TrackRecord {
 public:
  static constexpr int kLength = 64;

  void add_good() { history_ <<= 1; }

  // A key counts once, until the record is clean again. Returns whether this one counted.
  bool add_bad(std::optional<std::uint64_t> key) {
    if (history_ == 0 || keys_.size() == kLength) keys_.clear();
    if (key && std::ranges::count(keys_, *key) > 0) return false;
    if (key) keys_.push_back(*key);
    history_ = (history_ << 1) | 1;
    return true;
  }

  int bad() const { return std::popcount(history_); }

  // The most that bad − good / 10 comes to among its latest n attempts, for any n.
  int excess() const {
    int tenths = 0;
    int most = 0;
    for (std::uint64_t rest = history_; rest != 0; rest >>= 1) {
      tenths += (rest & 1) != 0 ? 10 : -1;
      most = std::max(most, tenths);
    }
    return most / 10;
  }

 private:
  std::uint64_t history_ = 0;  // The lowest bit is the latest attempt.
  std::vector<std::uint64_t> keys_;
};

}  // namespace fanout::internal
