#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

// How a deferred part reaches its place in the browser. Two comments mark the place, and a script
// sent later, the fill, replaces what stands between them. For a browser that runs no scripts, a
// copy of the part follows at the end of the page.
namespace fanout::web::internal {

inline constexpr std::string_view kOpeningMarker = "<!--fo:";  // Then the id, and "-->".
inline constexpr std::string_view kClosingMarker = "<!--/fo:";
inline constexpr std::string_view kFillCall = "$fo(";
inline constexpr std::string_view kScriptEnd = "</script>";

// Only copies follow this. It also closes an open <p>, since a <template for> reaches only the
// markers inside its own parent.
inline constexpr std::string_view kCopiesMarker = "<div data-fo hidden></div>";

// What a placeholder travels in: the page's own HTML, or another part's fill.
enum class Carrier : std::uint8_t { kPage, kFill };

// What a browser can do with the copy of a part.
enum class CopyStyle : std::uint8_t {
  kTemplate,  // It moves a <template for> between <?start> and <?end>, with no script.
  kNoscript,  // It can only show a <noscript> where that stands.
};

// Writes the markers, fills and copies of one response.
class FillWriter {
 public:
  // Scripts carry `nonce` unless it is empty.
  FillWriter(std::string nonce, CopyStyle style) : nonce_(std::move(nonce)), style_(style) {}

  void append_placeholder(std::string& out, std::size_t id, std::string_view html, Carrier carrier);
  void append_fill(std::string& out, std::size_t id, std::string_view html);
  void append_copy(std::string& out, std::size_t id, std::string_view html) const;

 private:
  void append_patch_range(std::string& out, std::size_t id, std::string_view placeholder);
  void open_script(std::string& out) const;

  std::string nonce_;
  CopyStyle style_;
  bool function_sent_ = false;
  bool body_forced_ = false;
};

// For tests, which undo all this. Whether `code` is the script that defines what fills call, and
// the placeholder itself of what stands between two markers.
bool is_fill_function(std::string_view code);
std::string bare_placeholder(std::string_view marked);

}  // namespace fanout::web::internal
