#include "fanout/web/url.h"

#include "fanout/base/ascii.h"
#include "fanout/base/percent_encoding.h"
#include "fanout/base/text.h"
#include "fanout/web/internal/html/escape.h"

namespace fanout::web {
namespace {

constexpr ascii::ByteSet kUrlBytes = ascii::alphanumerics_and("-._~:/?#[]@!$&'()*+,;=%");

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
  fanout::internal::append_percent_encoded(out, text);
}

void internal::append_url(std::string& out, std::string_view url) {
  fanout::internal::append_percent_encoded(out, url, kUrlBytes);
}

}  // namespace fanout::web
