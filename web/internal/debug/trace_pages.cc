#include "fanout/web/internal/debug/trace_pages.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "fanout/base/text.h"
#include "fanout/proxy/internal/tracing/traceparent.h"
#include "fanout/trace/findings.h"
#include "fanout/trace/internal/waterfall.h"
#include "fanout/trace/internal/words.h"
#include "fanout/web/internal/debug/layout.h"

namespace fanout::web::internal {
namespace {

using fanout::internal::Interval;
using fanout::internal::label;
using fanout::internal::milliseconds;
using fanout::internal::outcome;
using fanout::internal::to_string;
using fanout::internal::Waterfall;

void write_table(Page& page, std::string_view title, const TraceLog::Traces& traces) {
  page.html(
      "<h2>{}</h2><table><thead class='soft'><tr><th>Route<th class='word'>Status"
      "<th class='number'>Time<th class='number'>Calls<th class='number'>Age<tbody>",
      title);
  for (const auto& trace : traces) {
    const auto age = std::chrono::system_clock::now() - trace->began;
    page.html(
        "<tr><td><a href='?trace={}'>{}</a><td class='word'>{}<td class='number'>{}"
        "<td class='number'>{}<td class='number'>{} s",
        id_of(*trace), label(trace->root()), outcome(*trace), milliseconds(trace->duration()),
        std::ranges::count_if(trace->spans, &Trace::Span::is_call),
        std::chrono::duration_cast<std::chrono::seconds>(age).count());
  }
  page.html("</table>");
}

double percent(const Waterfall& waterfall, TimePoint time) {
  return std::round(waterfall.position(time) * 10'000) / 100;
}

void write_bar(Page& page, const Waterfall& waterfall, std::string_view kind, Interval when,
               int top = 2) {
  constexpr double kThinnest = 0.3;
  const double left = percent(waterfall, when.from);
  page.html("<rect class='{}' x='{}%' y='{}' width='{}%' height='{}'></rect>", kind, left, top,
            std::max(percent(waterfall, when.until) - left, kThinnest), 18 - top);
}

void write_notes(Page& page, const Waterfall::Row& row) {
  const std::string_view plain = row.span->detached ? "not waited for" : "held nothing up";
  if (!row.trouble.empty()) page.html("<span class='trouble'>{}</span>", row.trouble);
  if (!row.span->is_call()) return;
  page.html("<details><summary class='{}'>{}</summary>", row.held.empty() ? "soft" : "held",
            row.held.empty() ? plain : row.held);
  page.html("<small>{}<br>{}", row.span->name, to_string(row.span->place));
  for (const Trace::Attempt* attempt : row.attempts)
    page.html("<br>{}", fanout::internal::describe(*attempt));
  page.html("</small></details>");
}

void write_row(Page& page, const Waterfall& waterfall, const Waterfall::Row& row) {
  constexpr int kDeepestIndent = 8;
  const Trace::Span& span = *row.span;
  const std::string_view kind = span.is_call() ? "call" : "coroutine";
  page.html("<tr class='{}'><th scope='row' style='padding-left:{}em'>",
            row.critical ? "critical" : kind, std::min(row.depth, kDeepestIndent));
  page.html("{}<td class='place'><small>{}</small><td class='axis'><svg aria-hidden='true'>",
            label(span), fanout::internal::short_place(span.place));
  // A call that waits for a proxy argument is not in flight yet.
  const TimePoint sent = span.is_call() ? std::max(row.sent, span.start) : span.start;
  if (sent > span.start) write_bar(page, waterfall, "unsent", {span.start, sent});
  write_bar(page, waterfall, "bar", {sent, span.end});
  for (const Interval& still : row.still) {
    if (still.until < sent) continue;
    write_bar(page, waterfall, "still", {std::max(still.from, sent), still.until});
  }
  for (std::size_t i = 1; i < row.attempts.size(); ++i) {
    write_bar(page, waterfall, "attempt", {row.attempts[i]->start, row.attempts[i]->end}, 15);
  }
  page.html("</svg><td class='number'>{}<td class='notes'>", milliseconds(span.end - span.start));
  write_notes(page, row);
}

void write_axis(Page& page, const Trace& trace) {
  page.html("<thead><tr><td><td><td class='axis'><svg><text y='16'>0</text>");
  for (const int quarters : {1, 2, 3, 4}) {
    page.html("<text x='{}%' y='16' text-anchor='{}'>{}</text>", 25 * quarters,
              quarters == 4 ? "end" : "middle", milliseconds(trace.duration() * quarters / 4));
  }
  page.html("</svg><td><td></thead>");
}

void write_flushes(Page& page, const Waterfall& waterfall) {
  if (waterfall.trace.flushes.empty()) return;
  std::size_t bytes = 0;
  page.html("<tr><th scope='row'>sent to the browser<td><td class='axis'><svg aria-hidden='true'>");
  for (const Trace::Flush& flush : waterfall.trace.flushes) {
    page.html("<circle class='flush' cx='{}%' cy='10' r='5'></circle>",
              percent(waterfall, flush.time));
    bytes += flush.bytes;
  }
  page.html("</svg><td class='number'>{} B<td>", bytes);
}

}  // namespace

std::string id_of(const Trace& trace) { return absl::StrCat(absl::Hex(trace.root_id)); }

void write_trace_list(Page& page, const TraceLog::Traces& recent, const TraceLog::Traces& slowest) {
  begin_debug_page(page, "Traces");
  page.html("<h1>Traces</h1>");
  if (recent.empty()) return page.html("<p>No request has been traced yet.</p>");
  write_table(page, "Slowest", slowest);
  write_table(page, "Recent", recent);
}

void write_waterfall(Page& page, const Trace& trace) {
  const Waterfall waterfall(trace);
  const std::string id = id_of(trace);
  begin_debug_page(page, label(trace.root()));
  page.html(
      R"(<nav><small><a href="?">All traces</a> · <a href="?trace={}&amp;format=text">Text</a> ·
<a href="?trace={}&amp;format=json" download="trace.json">JSON for Perfetto</a> · {}</small></nav>)",
      id, id, to_string(trace.id));
  page.html("<h1>{} <small>{} in {}</small></h1><p class='verdict'>{}</p>", label(trace.root()),
            outcome(trace), milliseconds(trace.duration()), waterfall.verdict);
  page.html("<table class='waterfall'>");
  write_axis(page, trace);
  for (const Waterfall::Row& row : waterfall.rows) write_row(page, waterfall, row);
  write_flushes(page, waterfall);
  page.html(R"(</table><p class="soft legend"><span><i class="unsent"></i>not sent yet</span>
<span><i class="bar"></i>in flight</span><span><i class="still"></i>waited for</span>
<span><i class="hot"></i>waited for, and decided the end</span>
<span><i class="waiting"></i>a coroutine waits</span></p>)");
  if (trace.truncated) {
    page.html("<p class='trouble'>Only the first {} events of each kind are shown.</p>",
              Trace::kMostEvents);
  }
  const std::vector<Finding> found = findings(trace);
  if (!found.empty()) page.html("<h2>Findings</h2>");
  for (const Finding& finding : found) {
    page.html("<p><code>{}</code> {}</p>", to_string(finding.place), finding.message);
  }
}

}  // namespace fanout::web::internal
