#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// How a deferred part reaches its place in the browser: two comments mark the place, and a script
// sent later replaces what stands between them.
namespace fanout::web::internal {

inline constexpr std::string_view kScriptEnd = "</script>";
inline constexpr std::string_view kFillCall = "$fo(";

std::string opening_marker(std::size_t id);
std::string closing_marker(std::size_t id);

// The script that defines the function which fills call. A page needs it once.
void append_fill_function(std::string& out, std::string_view nonce);
bool is_fill_function(std::string_view code);

void append_fill(std::string& out, std::string_view nonce, std::size_t id, std::string_view html);

}  // namespace fanout::web::internal
