#include "fanout/web/coroutines_page.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "fanout/base/text.h"
#include "fanout/loop/coroutine_dump.h"
#include "fanout/web/http_error.h"
#include "fanout/web/internal/debug/layout.h"

namespace fanout::web {
namespace {

using fanout::internal::to_string;

constexpr std::size_t kMostRequests = 25;

// The route is exempt from the server's limits, yet each dump takes a thread and visits every
// coroutine.
constexpr std::size_t kMostDumpsAtOnce = 8;

std::string rounded(Duration length) {
  return to_string(std::chrono::round<std::chrono::milliseconds>(length));
}

void write_requests(Page& page, const std::vector<CoroutineDump::Request>& requests) {
  page.html("<h2>Requests in flight: {}</h2>", requests.size());
  page.html("<table><thead class='soft'><tr><th>Path and route<th class='number'>Age<tbody>");
  for (const auto& request : std::span(requests).first(std::min(requests.size(), kMostRequests))) {
    page.html("<tr><td>{}<br><small>{}</small><td class='number'>{}", request.path, request.route,
              rounded(request.age));
  }
  page.html("</table>");
  if (requests.size() > kMostRequests) {
    page.html("<p class='soft'>These are the {} oldest.</p>", kMostRequests);
  }
}

void write_group(Page& page, const CoroutineDump::Group& group) {
  page.html("<section><h3>{} waiting for {}</h3><p class='soft'>Oldest {}", group.count,
            group.waits_for, rounded(group.oldest));
  if (group.least_time_left != Duration::max()) {
    page.html(" · least time left {}", rounded(group.least_time_left));
  }
  if (!group.route.empty()) page.html(" · for {}", group.route);
  if (group.is_background) page.html(" · in the background");
  if (group.place.line() != 0) page.html(" · started at {}", to_string(group.place));
  page.html("</p><ol>");
  for (const std::string& function : group.stack) page.html("<li><code>{}</code>", function);
  page.html("</ol></section>");
}

void write_dump(Page& page, const CoroutineDump& dump) {
  internal::begin_debug_page(page, "Coroutines");
  page.html(R"(<nav><small><a href="?">Look again</a> · <a href="?format=text">Text</a></small>)"
            "</nav><h1>Coroutines</h1>");
  for (const std::string& sentence : dump.silent_loops) {
    page.html("<p class='trouble'>{}</p>", sentence);
  }
  write_requests(page, dump.requests);
  std::size_t suspended = 0;
  for (const CoroutineDump::Group& group : dump.groups) suspended += group.count;
  page.html("<h2>Suspended coroutines: {}</h2>", suspended);
  for (const CoroutineDump::Group& group : dump.groups) write_group(page, group);
}

void answer(const Request& request, Page& page) {
  internal::set_debug_headers(page);
  const std::string format = request.query("format");
  if (format.empty()) return write_dump(page, dump_coroutines());
  if (format == "text") return page.body("text/plain", coroutines_text());
  throw HttpError(400, "The only format is text.");
}

}  // namespace

void serve_coroutines(RouteGroup& routes, std::string_view path) {
  routes.get(path, answer,
             {.traced = false, .max_requests_in_flight = kMostDumpsAtOnce, .sheddable = false});
}

}  // namespace fanout::web
