#include "fanout/web/headers.h"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <stdexcept>

#include "fanout/base/ascii.h"

namespace fanout::web {
namespace {

std::string_view first_line(std::string_view lines) {
  return lines.substr(0, lines.find('\n') + 1);
}

bool is_named(std::string_view line, std::string_view name) {
  return line.size() > name.size() && line[name.size()] == ':' && ascii::begins_with(line, name);
}

bool is_control(char c) { return (static_cast<unsigned char>(c) < ' ' && c != '\t') || c == 0x7F; }

}  // namespace

Header Headers::Iterator::operator*() const {
  std::string_view line = first_line(lines_);
  const std::string_view name = ascii::take_until(line, ':');
  return {name, ascii::trim(line)};
}

Headers::Iterator& Headers::Iterator::operator++() {
  lines_.remove_prefix(first_line(lines_).size());
  return *this;
}

void Headers::add(std::string_view name, std::string_view value) {
  if (!ascii::is_token(name)) {
    throw std::invalid_argument('"' + absl::CHexEscape(std::string(name)) +
                                "\" is not a header name");
  }
  if (std::ranges::any_of(value, [](char c) { return is_control(c); })) {
    throw std::invalid_argument("the value of header " + std::string(name) +
                                " holds CR, LF or another control character");
  }
  constexpr std::size_t kFirstBytes = 240;
  lines_.reserve(kFirstBytes);
  lines_.append(name).append(": ").append(value).append("\r\n");
}

void Headers::set(std::string_view name, std::string_view value) {
  if (get(name).data() == nullptr) return add(name, value);
  Headers result;
  for (const Header header : *this) {
    if (!ascii::equal_ignoring_case(header.name, name)) result.add(header.name, header.value);
  }
  result.add(name, value);
  *this = std::move(result);
}

std::string_view Headers::get(std::string_view name) const& {
  for (std::string_view rest = lines_; !rest.empty(); rest.remove_prefix(first_line(rest).size())) {
    if (is_named(rest, name)) return (*Iterator(rest)).value;
  }
  return {};
}

}  // namespace fanout::web
