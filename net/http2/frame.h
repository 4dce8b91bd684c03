#pragma once

#include <nghttp2/nghttp2.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

// The little of HTTP/2's framing that is not left to nghttp2.
namespace fanout::internal {

// What each frame begins with: RFC 9113, section 4.1.
struct FrameHeader {
  static constexpr std::size_t kBytes = 9;

  // `bytes` must have at least kBytes.
  static FrameHeader parse(std::string_view bytes) {
    const auto at = [&](std::size_t i) -> std::uint32_t {
      return static_cast<std::uint8_t>(bytes[i]);
    };
    return {.length = (at(0) << 16) | (at(1) << 8) | at(2),
            .type = static_cast<std::uint8_t>(at(3)),
            .flags = static_cast<std::uint8_t>(at(4)),
            .stream_id = static_cast<std::int32_t>(((at(5) & 0x7f) << 24) | (at(6) << 16) |
                                                   (at(7) << 8) | at(8))};
  }

  std::array<char, kBytes> bytes() const {
    const auto byte = [](std::size_t value, int shift) {
      return static_cast<char>(value >> shift);
    };
    return {byte(length, 16),    byte(length, 8),    byte(length, 0),
            byte(type, 0),       byte(flags, 0),     byte(stream_id, 24),
            byte(stream_id, 16), byte(stream_id, 8), byte(stream_id, 0)};
  }

  bool has(std::uint8_t flag) const { return (flags & flag) != 0; }

  std::size_t length = 0;
  std::uint8_t type = 0;
  std::uint8_t flags = 0;
  std::int32_t stream_id = 0;
};

// Appends `block` to `out`, as a HEADERS frame with the stream and the END_STREAM flag of `like`,
// and as many CONTINUATION frames as it takes.
template <class Output>
void append_header_frames(std::string_view block, const FrameHeader& like,
                          std::size_t largest_frame, Output& out) {
  FrameHeader header{.type = NGHTTP2_HEADERS,
                     .flags = static_cast<std::uint8_t>(like.flags & NGHTTP2_FLAG_END_STREAM),
                     .stream_id = like.stream_id};
  while (!block.empty()) {
    const std::string_view fragment = block.substr(0, largest_frame);
    block.remove_prefix(fragment.size());
    header.length = fragment.size();
    if (block.empty()) header.flags |= NGHTTP2_FLAG_END_HEADERS;
    const auto bytes = header.bytes();
    out.append(std::string_view(bytes.data(), bytes.size()));
    out.append(fragment);
    header.type = NGHTTP2_CONTINUATION;
    header.flags = 0;
  }
}

}  // namespace fanout::internal
