#include "fanout/web/events.h"

#include <algorithm>
#include <stdexcept>

#include "fanout/web/internal/html/escape.h"

namespace fanout::web {
namespace {

constexpr std::string_view kContentType = "text/event-stream";

void append_field(std::string& out, std::string_view field, std::string_view value) {
  if (value.find_first_of("\r\n") != std::string_view::npos) {
    throw std::invalid_argument("an event's name and id cannot hold CR or LF");
  }
  out.append(field).append(": ");
  internal::append_utf8(out, value);
  out += '\n';
}

}  // namespace

void open_events(Page& page) { page.body(kContentType, ""); }

void send_event(Page& page, const Event& event) {
  std::string out;
  if (!event.name.empty()) append_field(out, "event", event.name);
  if (!event.id.empty()) append_field(out, "id", event.id);
  for (std::string_view rest = event.data;;) {
    const std::size_t end = rest.find_first_of("\r\n");
    append_field(out, "data", rest.substr(0, end));
    if (end == std::string_view::npos) break;
    rest.remove_prefix(end + (rest.substr(end).starts_with("\r\n") ? 2 : 1));
  }
  page.body(kContentType, out + '\n');
}

}  // namespace fanout::web
