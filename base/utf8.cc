#include "fanout/base/utf8.h"

#include <cstdint>
#include <cstring>

namespace fanout::internal {
namespace {

constexpr std::size_t kWordSize = sizeof(std::uint64_t);

// How many bytes at the start of `text` are known at a glance to be ASCII: a word, one or none.
std::size_t ascii_step(std::string_view text) {
  if (text.size() >= kWordSize) {
    std::uint64_t word = 0;
    std::memcpy(&word, text.data(), kWordSize);
    if ((word & 0x8080808080808080) == 0) return kWordSize;
  }
  return static_cast<unsigned char>(text[0]) < 0x80 ? 1 : 0;
}

}  // namespace

std::size_t find_invalid_utf8(std::string_view text) {
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view rest = text.substr(at);
    std::size_t step = ascii_step(rest);
    if (step == 0) {
      const Utf8Sequence sequence = read_utf8_sequence(rest);
      if (!sequence.valid) return at;
      step = sequence.size;
    }
    at += step;
  }
  return std::string_view::npos;
}

}  // namespace fanout::internal
