#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "fanout/proxy/trace_scope.h"
#include "fanout/web/router.h"

namespace fanout::web {

// Keeps the latest and the slowest traces. Thread-safe.
class TraceLog final : public TraceObserver {
 public:
  using Traces = std::vector<std::shared_ptr<const Trace>>;

  static constexpr std::size_t kRecent = 32;
  static constexpr std::size_t kSlowest = 16;

  Traces recent() const;   // The latest first.
  Traces slowest() const;  // The slowest first.

  void trace_ended(const std::shared_ptr<const Trace>& trace) override;
  bool exports_spans() const override { return false; }

 private:
  mutable std::mutex mutex_;
  std::deque<std::shared_ptr<const Trace>> recent_;
  Traces slowest_;
};

// Serves a debug page that lists the traces of `log` and draws each as a waterfall. It shows
// routes, source lines and backends' addresses, so add it to a group whose middleware guards it.
void serve_traces(RouteGroup& routes, std::shared_ptr<const TraceLog> log,
                  std::string_view path = "/debug/traces");

}  // namespace fanout::web
