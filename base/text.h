#pragma once

#include <absl/strings/string_view.h>

#include <chrono>
#include <source_location>
#include <string>
#include <string_view>

namespace fanout::internal {

// Debian builds Abseil with a string_view of its own, which does not convert to the standard one.
inline absl::string_view to_absl(std::string_view text) { return {text.data(), text.size()}; }
inline std::string_view to_std(absl::string_view text) { return {text.data(), text.size()}; }

// `text` with control characters written as \xNN, so that it cannot forge or restyle a log line.
std::string printable(std::string_view text);

// `text` with each %NN as its byte. A % that has no two hexadecimal digits after it stays.
std::string percent_decoded(std::string_view text);

// "page.cc:12".
std::string to_string(const std::source_location& place);

// "250 ms", "1.5 s".
std::string to_string(std::chrono::steady_clock::duration duration);

}  // namespace fanout::internal
