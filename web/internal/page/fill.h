#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

// How a deferred part reaches its place in the browser. Two comments mark the place, and a script
// sent later, the fill, replaces what stands between them.
//
// In the page's own HTML it is a script that makes those comments and shows the placeholder. So a
// minifier finds no comment to strip, and a browser that runs no scripts shows no placeholder. For
// that browser, a copy of the part follows at the end of the page.
namespace fanout::web::internal {

inline constexpr std::string_view kOpeningMarker = "<!--fo:";  // Then the id, and "-->".
inline constexpr std::string_view kClosingMarker = "<!--/fo:";
inline constexpr std::string_view kMarkCall = "$fm(";         // $fm("fo:ID") or $fm("/fo:ID")
inline constexpr std::string_view kPlaceholderCall = "$fp(";  // $fp(ID,"HTML")
inline constexpr std::string_view kFillCall = "$fo(";         // $fo(ID,"HTML")
inline constexpr std::string_view kScriptEnd = "</script>";
inline constexpr std::string_view kCopyStart = "<noscript data-fo>";

// What a marker travels in: the page's own HTML, or another part's fill.
enum class Carrier : std::uint8_t { kPage, kFill };

// Writes the markers and fills of one response.
class FillWriter {
 public:
  // Scripts carry `nonce` unless it is empty.
  explicit FillWriter(std::string nonce) : nonce_(std::move(nonce)) {}

  // What is written between these two can be replaced by a fill.
  void open_place(std::string& out, std::size_t id, Carrier carrier);
  void close_place(std::string& out, std::size_t id, Carrier carrier);

  // A place with `html` in it, which shows only where a fill can replace it.
  void append_placeholder(std::string& out, std::size_t id, std::string_view html, Carrier carrier);

  void append_fill(std::string& out, std::size_t id, std::string_view html);

 private:
  void append_marker(std::string& out, std::string_view name, Carrier carrier);
  void append_call(std::string& out, std::string_view call, std::size_t id, std::string_view html);
  void open_script(std::string& out);

  std::string nonce_;
  bool functions_sent_ = false;
};

// Appends `html` so that it shows only with scripts off.
void append_copy(std::string& out, std::string_view html);

// For tests, which undo all this: whether `code` is the script that defines what the others call.
bool defines_fill_functions(std::string_view code);

}  // namespace fanout::web::internal
