#include "fanout/web/url.h"

#include "fanout/base/ascii.h"
#include "fanout/base/text.h"
#include "fanout/web/internal/html/escape.h"

namespace fanout::web {
namespace {

constexpr ascii::ByteSet kUnreserved = ascii::alphanumerics_and("-._~");
constexpr ascii::ByteSet kUrlBytes = ascii::alphanumerics_and("-._~:/?#[]@!$&'()*+,;=%");

void append_encoded(std::string& out, std::string_view text, const ascii::ByteSet& keep) {
  constexpr std::string_view kHex = "0123456789ABCDEF";
  std::size_t copied = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<unsigned char>(text[at]);
    if (keep[byte]) continue;
    out.append(text.substr(copied, at - copied)).append({'%', kHex[byte >> 4], kHex[byte & 15]});
    copied = at + 1;
  }
  out.append(text.substr(copied));
}

}  // namespace

std::string url_encode(std::string_view text) {
  std::string out;
  internal::append_url_part(out, text);
  return out;
}

std::string url_decode(std::string_view text) {
  std::string out;
  internal::append_utf8(out, fanout::internal::percent_decoded(text));
  return out;
}

void internal::append_url_part(std::string& out, std::string_view text) {
  append_encoded(out, text, kUnreserved);
}

void internal::append_url(std::string& out, std::string_view url) {
  append_encoded(out, url, kUrlBytes);
}

}  // namespace fanout::web
