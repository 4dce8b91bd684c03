#pragma once

#include <string>
#include <string_view>

namespace fanout::web {

// Percent-encodes everything but letters, digits and -._~, for a path segment or a query value.
// The holes of Page::html do this themselves; a redirect's location needs it.
std::string url_encode(std::string_view text);

// Decodes %XX. A % that starts no such triple stays, and invalid UTF-8 becomes U+FFFD.
std::string url_decode(std::string_view text);

namespace internal {

void append_url_part(std::string& out, std::string_view text);

// Encodes only what cannot stand in a URL, so `url` keeps its structure.
void append_url(std::string& out, std::string_view url);

}  // namespace internal
}  // namespace fanout::web
