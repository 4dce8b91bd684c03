#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// How a deferred part reaches its place in the browser: two comments mark the place, and a script
// sent later replaces what stands between them.
namespace fanout::web::internal {

std::string opening_marker(std::size_t id);
std::string closing_marker(std::size_t id);

// The script that defines the function which fills call. A page needs it once.
void append_fill_function(std::string& out, std::string_view nonce);

void append_fill(std::string& out, std::string_view nonce, std::size_t id, std::string_view html);

// Does to the text of a streamed page what its fills do in a browser.
std::string apply_fills(std::string_view streamed);

}  // namespace fanout::web::internal
