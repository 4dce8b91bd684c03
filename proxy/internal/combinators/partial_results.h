#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <source_location>
#include <type_traits>
#include <utility>
#include <vector>

#include "fanout/loop/internal/scheduler/timer.h"
#include "fanout/proxy/internal/operation.h"

namespace fanout::internal {

// fanout::gather, apart from the value's type. It has one timer, and waits for one source at a
// time, as a reader by hand would.
class PartialResultsCore : public Operation {
 public:
  // The timer ends any cycle that this is part of.
  void list_blockers(std::vector<State*>& /*blockers*/) const final {}

 protected:
  PartialResultsCore(std::vector<Handle> sources, Duration limit,
                     const std::source_location& origin);

  // Makes the result, and returns where it is stored. It may take over any of `sources`.
  virtual void* collect(std::vector<Handle>& sources) = 0;

  // OK if `source` has a value. Otherwise its failure, which is then read, or that it is late.
  absl::Status status_of(const State& source) const;

 private:
  void start() final;
  void input_settled(std::size_t index) final;
  void clean_up() final;
  TimePoint settles_by() const final { return deadline_; }
  void wait_for_next();
  void expire();
  void finish();

  std::vector<Handle> sources_;
  std::size_t next_ = 0;  // Those before it have settled.
  Input input_;
  std::shared_ptr<ScopeState> scope_;
  const TimePoint began_;
  const TimePoint deadline_;
  const std::uint32_t timer_rank_;
  Timer timer_{Callback::to<&PartialResultsCore::expire>(this)};
};

template <class T>
using StatusOrValue = std::conditional_t<std::is_void_v<T>, absl::Status, absl::StatusOr<T>>;

template <class T>
class PartialResults final : public PartialResultsCore {
 public:
  PartialResults(std::vector<Handle> sources, Duration limit, const std::source_location& origin)
      : PartialResultsCore(std::move(sources), limit, origin) {}

 private:
  // A call's reply is a pooled message, whose buffers serve the next reply. So the values that were
  // moved out are moved back, or each large reply would cost an allocation and its page faults.
  ~PartialResults() override {
    if constexpr (kCopyable<T> && std::is_nothrow_move_assignable_v<T>) {
      for (std::size_t i = 0; i < std::min(lenders_.size(), results_.size()); ++i) {
        if (lenders_[i]) *static_cast<T*>(lenders_[i]->value()) = *std::move(results_[i]);
      }
    }
  }

  void* collect(std::vector<Handle>& sources) override {
    results_.reserve(sources.size());
    for (Handle& source : sources) {
      if (!add_result(*source)) source = {};
    }
    lenders_ = std::move(sources);
    return &results_;
  }

  // Returns whether it moved the value out of `source`.
  bool add_result(const State& source) {
    absl::Status status = status_of(source);
    if constexpr (!std::is_void_v<T>) {
      if (status.ok()) return add_value(source);
    }
    results_.emplace_back(std::move(status));
    return false;
  }

  bool add_value(const State& source) {
    try {
      if (source.sole_handle()) {
        results_.emplace_back(std::move(*static_cast<T*>(source.value())));
        return true;
      }
      results_.emplace_back(take_value<T>(source));
    } catch (...) {
      results_.emplace_back(current_error().status());
    }
    return false;
  }

  std::vector<StatusOrValue<T>> results_;
  std::vector<Handle>
      lenders_;  // For each result, the state that its value was moved from, if any.
};

}  // namespace fanout::internal
