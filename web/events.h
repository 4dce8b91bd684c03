#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <type_traits>

#include "fanout/web/page.h"

// Server-sent events, for a browser's EventSource. A quiet stream gets a comment every 15 s, so
// that proxies keep it open. It ends cleanly, and the browser reconnects, when the request or the
// source of its events reaches a deadline, and when the server shuts down.
namespace fanout::web {

struct Event {
  std::string name{};  // With none, the browser calls onmessage.
  std::string id{};
  std::string data{};  // May have many lines.
};

// Sends the head of the stream, without waiting for a first event.
void open_events(Page& page);

// Throws std::invalid_argument if the name or id holds CR or LF.
void send_event(Page& page, const Event& event);

// Sends an event for each element of `range`, such as a server stream, as it comes. `convert` makes
// an Event or its data of an element; for messages, pass to_json.
template <class Range, class Convert = std::identity>
void send_events(Page& page, Range&& range, Convert convert = {}) {
  open_events(page);
  for (auto&& element : range) {
    if constexpr (std::is_convertible_v<decltype(convert(element)), Event>) {
      send_event(page, convert(element));
    } else {
      send_event(page, {.data = std::string(convert(element))});
    }
  }
}

}  // namespace fanout::web
