#include "fanout/web/internal/routing/charset.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "fanout/base/ascii.h"
#include "fanout/web/http_error.h"
#include "fanout/web/internal/html/escape.h"
#include "fanout/web/internal/html/html_rules.h"

namespace fanout::web::internal {
namespace {

// The client picks the converter, so it gets those of the web and not all that the system has.
bool is_of_the_web(std::string_view charset) {
  static constexpr ascii::ByteSet kNameBytes = ascii::alphanumerics_and("-_");
  static constexpr std::array kFamilies = {"big5",      "cp125",  "euc-",    "gb",    "iso-2022-jp",
                                           "iso-8859-", "koi8-",  "latin",   "shift", "tis-620",
                                           "utf-16",    "utf-32", "windows-"};
  return std::ranges::all_of(charset, [](unsigned char c) { return kNameBytes[c]; }) &&
         std::ranges::any_of(kFamilies, [&](const char* f) { return charset.starts_with(f); });
}

// Null if there is none. Opening one may load a library, so each thread keeps those it has opened.
iconv_t converter_from(const std::string& charset) {
  thread_local absl::flat_hash_map<std::string, std::shared_ptr<void>> converters;
  if (const auto found = converters.find(charset); found != converters.end()) {
    return found->second.get();
  }
  if (!is_of_the_web(charset)) return nullptr;
  iconv_t converter = iconv_open("UTF-8", charset.c_str());
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return nullptr;
  converters[charset].reset(converter, iconv_close);
  return converter;
}

}  // namespace

std::string to_utf8(std::string_view bytes, std::string_view charset) {
  std::string text;
  if (is_one_of(charset, {"", "utf-8", "utf8", "ascii", "us-ascii"})) {
    append_utf8(text, bytes);
    return text;
  }
  const std::string name = absl::AsciiStrToLower(to_utf8(charset));
  iconv_t converter = converter_from(name);
  if (converter == nullptr) throw HttpError(415, "Send the form in UTF-8, and not " + name + ".");
  if (bytes.empty()) return text;

  constexpr std::size_t kMostBytesForEach = 4;
  text.resize(kMostBytesForEach * bytes.size());
  char* in = const_cast<char*>(bytes.data());  // iconv only reads it, but does not say so.
  char* out = text.data();
  std::size_t in_left = bytes.size();
  std::size_t out_left = text.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv(converter, nullptr, nullptr, &out, &out_left);  // Ends the text, and resets the converter.
  if (in_left > 0) throw HttpError(415, "The form's text is not in " + name + ", as it claims.");
  return text.substr(0, text.size() - out_left);
}

}  // namespace fanout::web::internal
