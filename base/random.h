#pragma once

#include <absl/random/random.h>

#include <random>
#include <utility>

// Random numbers, with a generator for each thread. None is fit for secrets.
namespace fanout::internal {

// Different in every run. For ids and sampling.
inline absl::InsecureBitGen& unrepeatable_bits() {
  // Abseil's own seeds come from a pool whose lock ThreadSanitizer cannot see.
  thread_local absl::InsecureBitGen generator = [] {
    std::random_device system;
    return absl::InsecureBitGen(std::seed_seq{system(), system(), system(), system()});
  }();
  return generator;
}

// While one lives, random_bits() on this thread is `generator`, or the thread's own if that is
// null. Abseil's generators will not do here: they mix a value of the process into every seed.
class RandomSource {
 public:
  explicit RandomSource(std::mt19937_64* generator) : outer_(std::exchange(current, generator)) {}
  RandomSource(const RandomSource&) = delete;
  RandomSource& operator=(const RandomSource&) = delete;
  ~RandomSource() { current = outer_; }

 private:
  friend std::mt19937_64& random_bits();

  static inline thread_local std::mt19937_64* current = nullptr;
  std::mt19937_64* const outer_;
};

// For jitter and balancing. On a loop in virtual time it gives the same numbers in every run.
inline std::mt19937_64& random_bits() {
  if (RandomSource::current != nullptr) return *RandomSource::current;
  thread_local std::mt19937_64 own(unrepeatable_bits()());
  return own;
}

}  // namespace fanout::internal
