#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "fanout/base/ascii.h"

namespace fanout::internal {

// What means nothing special anywhere in a URL (RFC 3986, section 2.3).
inline constexpr ascii::ByteSet kUnreservedInUrls = ascii::alphanumerics_and("-._~");

// Appends `text`, with each byte that is not in `keep` as %NN.
inline void append_percent_encoded(std::string& out, std::string_view text,
                                   const ascii::ByteSet& keep = kUnreservedInUrls) {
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

}  // namespace fanout::internal
