#include "fanout/web/internal/routing/multipart.h"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "fanout/base/ascii.h"
#include "fanout/base/text.h"
#include "fanout/web/http_error.h"
#include "fanout/web/internal/html/escape.h"
#include "fanout/web/internal/routing/media_type.h"

namespace fanout::web::internal {
namespace {

constexpr std::size_t kNone = std::string_view::npos;
constexpr std::string_view kLineEnd = "\r\n";

[[noreturn]] void refuse(const std::string& cause) {
  throw HttpError(400, "The multipart form is malformed: " + cause + ".");
}

std::string as_utf8(std::string_view bytes) {
  std::string text;
  append_utf8(text, bytes);
  return text;
}

// Takes a value off the front of `text`, which starts with its opening quote. Browsers send a
// backslash as it is, and some libraries write a quote as \". So that pair is read as a quote
// unless the value can end there.
std::string take_quoted(std::string_view& text) {
  std::string value;
  text.remove_prefix(1);
  while (true) {
    const std::size_t quote = text.find('"');
    if (quote == kNone) refuse("a quoted value in a header has no end");
    const bool follows_backslash = text.substr(0, quote).ends_with('\\');
    value += text.substr(0, quote);
    text.remove_prefix(quote + 1);
    if (!follows_backslash || text.empty() || text.starts_with(';')) return value;
    value.back() = '"';
  }
}

// The parameter `name` of a header such as `form-data; name="a"`.
std::optional<std::string> parameter(std::string_view header, std::string_view name) {
  ascii::take_until(header, ';');
  while (!header.empty()) {
    const std::string_view key = header.substr(0, header.find_first_of("=;"));
    header.remove_prefix(key.size());
    if (header.starts_with('=')) header = ascii::trim(header.substr(1));
    std::string value = header.starts_with('"') ? take_quoted(header) : "";
    value += ascii::trim(ascii::take_until(header, ';'));
    if (ascii::equal_ignoring_case(ascii::trim(key), name)) return value;
  }
  return std::nullopt;
}

// Browsers and curl encode just these three in a name or filename.
std::string decode_name(std::string_view name) {
  return as_utf8(absl::StrReplaceAll(fanout::internal::to_absl(name),
                                     {{"%22", "\""}, {"%0D", "\r"}, {"%0A", "\n"}}));
}

// What stands between two parts: a line break, two hyphens and the boundary.
std::string delimiter_of(std::string_view content_type) {
  constexpr std::size_t kMaxBoundaryBytes = 70;
  const std::string boundary = parameter(content_type, "boundary").value_or("");
  if (boundary.empty()) refuse("its Content-Type names no boundary");
  if (boundary.size() > kMaxBoundaryBytes) refuse("its boundary is over 70 bytes long");
  return "\r\n--" + boundary;
}

// Whether a line that starts with the boundary and goes on with `rest` is a boundary line, and not
// data that looks like one.
bool ends_boundary_line(std::string_view rest) {
  if (rest.starts_with("--")) {
    rest.remove_prefix(2);
    if (rest.find_first_not_of(" \t") == kNone || rest.starts_with('\n')) return true;
  }
  const std::size_t padding = rest.find_first_not_of(" \t");
  return padding != kNone && rest.substr(padding).starts_with(kLineEnd);
}

// A header holds no CR, so only the delimiter's first byte is one. Two partial matches thus never
// overlap, and the search is linear.
std::size_t find_delimiter(std::string_view body, std::string_view delimiter) {
  std::size_t at = body.find(delimiter);
  while (at != kNone && !ends_boundary_line(body.substr(at + delimiter.size()))) {
    at = body.find(delimiter, at + delimiter.size());
  }
  return at;
}

// What follows the first boundary, which needs no line break before it if it starts the body.
std::string_view skip_preamble(std::string_view body, std::string_view delimiter) {
  const std::string_view first = delimiter.substr(kLineEnd.size());
  if (body.starts_with(first) && ends_boundary_line(body.substr(first.size()))) {
    return body.substr(first.size());
  }
  const std::size_t at = find_delimiter(body, delimiter);
  if (at == kNone) refuse("no line of its body, ending in CRLF, is its boundary");
  return body.substr(at + delimiter.size());
}

std::string_view name_of(const FormPart& part) { return part.name; }

// By name, and then by place in the body.
bool comes_before(const FormPart& a, const FormPart& b) {
  return a.name != b.name ? a.name < b.name : a.bytes.data() < b.bytes.data();
}

}  // namespace

std::string FormPart::text() const { return as_utf8(bytes); }

MultipartForm::MultipartForm(std::string_view content_type, std::string_view body) {
  const std::string delimiter = delimiter_of(content_type);
  body = skip_preamble(body, delimiter);
  while (!body.starts_with("--")) {
    body.remove_prefix(body.find(kLineEnd) + kLineEnd.size());
    const std::size_t end = find_delimiter(body, delimiter);
    if (end == kNone) refuse("it ends before its closing boundary");
    add_part(body.substr(0, end));
    body.remove_prefix(end + delimiter.size());
  }
  std::ranges::sort(fields_, comes_before);
  std::ranges::sort(files_, comes_before);
}

void MultipartForm::add_part(std::string_view text) {
  std::string_view disposition;
  std::string_view type = "application/octet-stream";
  while (!text.empty()) {
    const std::size_t end = text.find(kLineEnd);
    if (end == kNone) refuse("the headers of a part end in no blank line");
    std::string_view line = text.substr(0, end);
    text.remove_prefix(end + kLineEnd.size());
    if (line.empty()) break;
    if (line.find(':') == kNone) refuse("a header of a part has no colon");
    const std::string_view name = ascii::take_until(line, ':');
    if (ascii::equal_ignoring_case(name, "Content-Disposition")) disposition = ascii::trim(line);
    if (ascii::equal_ignoring_case(name, "Content-Type")) type = ascii::trim(line);
  }
  if (!ascii::equal_ignoring_case(media_type(disposition), "form-data")) {
    refuse("a part has no Content-Disposition of form-data");
  }
  const std::optional<std::string> name = parameter(disposition, "name");
  if (!name) refuse("a part has no name");

  const std::optional<std::string> filename = parameter(disposition, "filename");
  if (!filename) {
    fields_.push_back({.name = decode_name(*name), .bytes = text});
  } else if (!filename->empty() || !text.empty()) {  // Otherwise no file was chosen.
    files_.push_back({decode_name(*name), decode_name(*filename), as_utf8(type), text});
  }
}

std::span<const FormPart> MultipartForm::fields(std::string_view name) const {
  const auto [first, last] = std::ranges::equal_range(fields_, name, {}, name_of);
  return {first, last};
}

std::span<const FormPart> MultipartForm::files(std::string_view name) const {
  const auto [first, last] = std::ranges::equal_range(files_, name, {}, name_of);
  return {first, last};
}

}  // namespace fanout::web::internal
