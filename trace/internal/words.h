#pragma once

#include <source_location>
#include <string>

#include "fanout/proxy/trace.h"

// How findings and views speak of a trace's parts. Control characters come out escaped.
namespace fanout::internal {

// "20.4 ms".
std::string milliseconds(Duration duration);

// "page.cc:12", with no folder. Empty if it is not known.
std::string short_place(const std::source_location& place);

// "Profile/GetScore", "section", "GET /users/{name}".
std::string label(const Trace::Span& span);

// "at page.cc:12", "in demo::home()", or empty. It may read the program's file.
std::string where(const Trace::Wait& wait);

// "OK from 127.0.0.1:5000 in 20.4 ms, 7 B out, 120 B back".
std::string describe(const Trace::Attempt& attempt);

// "200", "OK", "503 (UNAVAILABLE)".
std::string outcome(const Trace& trace);

}  // namespace fanout::internal
