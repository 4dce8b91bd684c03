#include "fanout/web/internal/routing/multipart.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "fanout/base/ascii.h"
#include "fanout/base/text.h"
#include "fanout/web/http_error.h"
#include "fanout/web/internal/header_value.h"
#include "fanout/web/internal/html/html_rules.h"
#include "fanout/web/internal/media_type.h"
#include "fanout/web/internal/routing/charset.h"

namespace fanout::web::internal {
namespace {

constexpr std::size_t kNone = std::string_view::npos;
constexpr std::string_view kLineEnd = "\r\n";

[[noreturn]] void refuse(const std::string& cause) {
  throw HttpError(400, "The multipart form is malformed: " + cause + ".");
}

// "=?utf-8?B?6Iy2?=" (RFC 2047), which is how .NET writes a name that is not ASCII.
std::optional<std::string> decode_word(std::string_view word) {
  constexpr std::string_view kStart = "=?utf-8?B?";
  if (!ascii::begins_with(word, kStart) || !word.ends_with("?=")) return std::nullopt;
  word.remove_prefix(kStart.size());
  std::string bytes;
  if (!absl::Base64Unescape(fanout::internal::to_absl(ascii::take_until(word, '?')), &bytes) ||
      word != "=") {
    return std::nullopt;
  }
  return to_utf8(bytes);
}

// The "name" or "filename" of a Content-Disposition, as its sender meant it.
std::optional<std::string> name_in(std::string_view disposition, const std::string& key,
                                   std::string_view form_charset) {
  // CHARSET'LANGUAGE'TEXT (RFC 8187) overrides the plain parameter, which is for older readers.
  if (const std::optional<std::string> extended = parameter_of(disposition, key + '*')) {
    std::string_view text = *extended;
    if (std::ranges::count(text, '\'') < 2) refuse(key + "* names no charset");
    const std::string_view charset = ascii::take_until(text, '\'');
    ascii::take_until(text, '\'');
    return to_utf8(fanout::internal::percent_decoded(text), charset);
  }
  const std::optional<std::string> name = parameter_of(disposition, key);
  if (!name) {
    if (parameter_of(disposition, key + "*0") || parameter_of(disposition, key + "*0*")) {
      throw HttpError(415, "Send the " + key + " of a part in one piece.");
    }
    return std::nullopt;
  }
  if (std::optional<std::string> word = decode_word(*name)) return word;
  // Browsers and curl encode just these three.
  return absl::StrReplaceAll(to_utf8(*name, form_charset),
                             {{"%22", "\""}, {"%0D", "\r"}, {"%0A", "\n"}});
}

// A part, with its headers read.
struct RawPart {
  std::string_view disposition{};
  std::string_view type = "application/octet-stream";
  std::string_view bytes{};
};

RawPart read_part(std::string_view text) {
  RawPart part;
  while (!text.empty()) {
    const std::size_t end = text.find(kLineEnd);
    if (end == kNone) refuse("the headers of a part end in no blank line");
    std::string_view line = text.substr(0, end);
    text.remove_prefix(end + kLineEnd.size());
    if (line.empty()) break;
    if (line.find(':') == kNone) refuse("a header of a part has no colon");
    const std::string_view name = ascii::take_until(line, ':');
    const std::string_view value = ascii::trim(line);
    if (is_one_of(name, {"Content-Disposition"})) part.disposition = value;
    if (is_one_of(name, {"Content-Type"})) part.type = value;
    if (is_one_of(name, {"Content-Transfer-Encoding", "Content-Encoding"}) &&
        !is_one_of(value, {"7bit", "8bit", "binary", "identity"})) {
      throw HttpError(415, "Send the parts of the form with no " + std::string(name) + ".");
    }
  }
  if (!is_one_of(media_type(part.disposition), {"form-data"})) {
    refuse("a part has no Content-Disposition of form-data");
  }
  part.bytes = text;
  return part;
}

// The charset of names, and of the fields that declare none. A browser gives it in a field called
// _charset_, which may come last (RFC 7578, section 4.6), and Java's clients in the Content-Type.
std::string charset_of(std::string_view content_type, const std::vector<RawPart>& parts) {
  constexpr std::size_t kMaxCharsetBytes = 40;  // Each field keeps a copy.
  for (const RawPart& part : parts) {
    if (parameter_of(part.disposition, "name") != "_charset_") continue;
    return std::string(part.bytes.substr(0, kMaxCharsetBytes));
  }
  return parameter_of(content_type, "charset").value_or("").substr(0, kMaxCharsetBytes);
}

// What stands between two parts: a line break, two hyphens and the boundary.
std::string delimiter_of(std::string_view content_type) {
  constexpr std::size_t kMaxBoundaryBytes = 70;
  const std::string boundary = parameter_of(content_type, "boundary").value_or("");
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

std::string FormPart::text() const { return to_utf8(bytes, charset); }

MultipartForm::MultipartForm(std::string_view content_type, std::string_view body) {
  const std::string delimiter = delimiter_of(content_type);
  body = skip_preamble(body, delimiter);
  std::vector<RawPart> parts;
  while (!body.starts_with("--")) {
    body.remove_prefix(body.find(kLineEnd) + kLineEnd.size());
    const std::size_t end = find_delimiter(body, delimiter);
    if (end == kNone) refuse("it ends before its closing boundary");
    parts.push_back(read_part(body.substr(0, end)));
    body.remove_prefix(end + delimiter.size());
  }

  const std::string charset = charset_of(content_type, parts);
  for (const auto& [disposition, type, bytes] : parts) {
    std::optional<std::string> name = name_in(disposition, "name", charset);
    if (!name) refuse("a part has no name");
    std::optional<std::string> filename = name_in(disposition, "filename", charset);
    if (!filename) {
      fields_.push_back({.name = std::move(*name),
                         .bytes = bytes,
                         .charset = parameter_of(type, "charset").value_or(charset)});
    } else if (!filename->empty() || !bytes.empty()) {  // Otherwise no file was chosen.
      files_.push_back({std::move(*name), std::move(*filename), to_utf8(type), bytes});
    }
  }
  std::ranges::sort(fields_, comes_before);
  std::ranges::sort(files_, comes_before);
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
