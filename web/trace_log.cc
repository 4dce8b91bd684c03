#include "fanout/web/trace_log.h"

#include <algorithm>
#include <functional>
#include <stdexcept>
#include <utility>

#include "fanout/trace/views.h"
#include "fanout/web/internal/debug/layout.h"
#include "fanout/web/internal/debug/trace_pages.h"

namespace fanout::web {
namespace {

// `id` may be "latest", or a route for the latest of that.
std::shared_ptr<const Trace> find(const TraceLog& log, const std::string& id) {
  for (const TraceLog::Traces& traces : {log.recent(), log.slowest()}) {
    for (const auto& trace : traces) {
      if (id == "latest" || id == trace->root().name || id == internal::id_of(*trace)) return trace;
    }
  }
  throw HttpError(404, "The log does not hold that trace, or no longer.");
}

void answer(const std::shared_ptr<const TraceLog>& log, const Request& request, Page& page) {
  internal::set_debug_headers(page);
  const std::string id = request.query("trace");
  if (id.empty()) return internal::write_trace_list(page, log->recent(), log->slowest());
  const std::shared_ptr<const Trace> trace = find(*log, id);
  const std::string format = request.query("format");
  if (format.empty()) return internal::write_waterfall(page, *trace);
  if (format == "text") return page.body("text/plain", to_text(*trace));
  if (format == "json") return page.body("application/json", to_chrome_json(*trace));
  throw HttpError(400, "The format is text or json.");
}

}  // namespace

TraceLog::Traces TraceLog::recent() const {
  const std::lock_guard lock(mutex_);
  return {recent_.rbegin(), recent_.rend()};
}

TraceLog::Traces TraceLog::slowest() const {
  const std::lock_guard lock(mutex_);
  return slowest_;
}

void TraceLog::trace_ended(const std::shared_ptr<const Trace>& trace) {
  const std::lock_guard lock(mutex_);
  if (recent_.size() == kRecent) recent_.pop_front();
  recent_.push_back(trace);
  if (slowest_.size() == kSlowest) {
    if (trace->duration() <= slowest_.back()->duration()) return;
    slowest_.pop_back();
  }
  slowest_.insert(
      std::ranges::upper_bound(slowest_, trace->duration(), std::greater(), &Trace::duration),
      trace);
}

void serve_traces(RouteGroup& routes, std::shared_ptr<const TraceLog> log, std::string_view path) {
  if (!log) throw std::invalid_argument("serve_traces was given no TraceLog");
  routes.get(path, std::bind_front(answer, std::move(log)), {.traced = false, .sheddable = false});
}

}  // namespace fanout::web
