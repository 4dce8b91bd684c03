#include "fanout/net/http2/header_filter.h"

#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "fanout/net/http2/frame.h"
#include "fanout/net/message.h"

namespace fanout::internal {
namespace {

constexpr std::size_t kLargestBlock = std::size_t{4} << 20;

// Our SETTINGS allow frames of this size. Newer nghttp2 takes only a few CONTINUATION frames.
constexpr std::size_t kLargestFrame = std::size_t{1} << 20;

bool may_hold_long_header(const FrameHeader& frame) {
  return frame.type == NGHTTP2_HEADERS &&
         (frame.length > HeaderFilter::kLongestString || !frame.has(NGHTTP2_FLAG_END_HEADERS));
}

// The header block that `frames` carry. Nothing if they are malformed, which nghttp2 will report.
std::optional<std::string> join_fragments(std::string_view frames) {
  constexpr std::size_t kPriorityBytes = 5;
  std::string block;
  const std::int32_t stream_id = FrameHeader::parse(frames).stream_id;
  for (bool first = true; !frames.empty(); first = false) {
    const FrameHeader header = FrameHeader::parse(frames);
    if (!first && (header.type != NGHTTP2_CONTINUATION || header.stream_id != stream_id)) {
      return std::nullopt;
    }
    const std::string_view payload = frames.substr(FrameHeader::kBytes, header.length);
    const bool padded = first && header.has(NGHTTP2_FLAG_PADDED) && !payload.empty();
    const std::size_t padding = padded ? static_cast<unsigned char>(payload.front()) : 0;
    const std::size_t start =
        (padded ? 1 : 0) + (first && header.has(NGHTTP2_FLAG_PRIORITY) ? kPriorityBytes : 0);
    if (start + padding > payload.size()) return std::nullopt;
    block += payload.substr(start, payload.size() - start - padding);
    frames.remove_prefix(FrameHeader::kBytes + header.length);
  }
  return block;
}

// Copies an HPACK block (RFC 7541) field by field, with a stand-in for each string that is too
// long. Nothing needs to be decoded for that. From a malformed field on, it copies as it is.
class Shortener {
 public:
  explicit Shortener(std::string_view block) : rest_(block) {
    while (!rest_.empty() && copy_field()) {
    }
    output_ += rest_;
  }

  const std::string& output() const { return output_; }
  std::size_t longest_cut() const { return longest_cut_; }  // Zero if nothing was cut.

 private:
  bool copy_field() {
    const auto first = static_cast<unsigned char>(rest_.front());
    const bool is_indexed = (first & 0x80) != 0;
    const bool is_table_size = (first & 0xe0) == 0x20;
    int prefix_bits = (first & 0x40) != 0 ? 6 : 4;
    if (is_indexed || is_table_size) prefix_bits = is_indexed ? 7 : 5;
    const std::optional<Integer> index = peek_integer(prefix_bits);
    if (!index) return false;
    copy(index->bytes);
    if (is_indexed || is_table_size) return true;
    const bool has_literal_name = index->value == 0;
    return (!has_literal_name || copy_string()) && copy_string();
  }

  bool copy_string() {
    const std::optional<Integer> length = peek_integer(7);
    if (!length || length->bytes + length->value > rest_.size()) return false;
    if (length->value <= HeaderFilter::kLongestString) {
      copy(length->bytes + length->value);
      return true;
    }
    // Like the original, the stand-in is too large for the table of 4,096 bytes. So our table stays
    // the same as the server's. Its length, 4,223, is encoded as 127 + (32 << 7).
    output_.append({'\x7f', '\x80', '\x20'}).append(4223, 'x');
    rest_.remove_prefix(length->bytes + length->value);
    longest_cut_ = std::max(longest_cut_, length->value);
    return true;
  }

  struct Integer {
    std::size_t value;
    std::size_t bytes;  // That it takes.
  };

  // Section 5.1: the low bits of one byte, and if those are all ones, seven from each further byte.
  std::optional<Integer> peek_integer(int prefix_bits) const {
    if (rest_.empty()) return std::nullopt;
    const std::size_t mask = (std::size_t{1} << prefix_bits) - 1;
    std::size_t value = static_cast<unsigned char>(rest_.front()) & mask;
    if (value < mask) return Integer{value, 1};
    for (std::size_t i = 1; i < std::min<std::size_t>(rest_.size(), 6); ++i) {
      const std::size_t byte = static_cast<unsigned char>(rest_[i]);
      value += (byte & 0x7f) << (7 * (i - 1));
      if (byte < 0x80) return Integer{value, i + 1};
    }
    return std::nullopt;
  }

  void copy(std::size_t bytes) {
    output_ += rest_.substr(0, bytes);
    rest_.remove_prefix(bytes);
  }

  std::string_view rest_;
  std::string output_;
  std::size_t longest_cut_ = 0;
};

// Removes and returns up to `size` bytes.
std::string_view consume(std::string_view& bytes, std::size_t size) {
  const std::string_view front = bytes.substr(0, size);
  bytes.remove_prefix(front.size());
  return front;
}

}  // namespace

absl::Status HeaderFilter::feed(std::string_view bytes) {
  while (!bytes.empty()) {
    if (const std::size_t size = passable(bytes); size > 0) {
      if (!receiver_.filtered(consume(bytes, size))) break;
      continue;
    }
    if (payload_left_ > 0) {
      const std::string_view piece = consume(bytes, payload_left_);
      payload_left_ -= piece.size();
      collected_ += piece;
    } else {
      header_ += consume(bytes, FrameHeader::kBytes - header_.size());
      if (header_.size() < FrameHeader::kBytes) break;
      const std::string header = std::exchange(header_, {});
      begin_frame(header);
      if (route_ == Route::kPass) {
        if (!receiver_.filtered(header)) break;
        continue;
      }
      collected_ += header;
      if (const std::size_t size = collected_.size() + payload_left_; size > kLargestBlock) {
        return too_large("reply metadata of at least", size, "the fixed limit", kLargestBlock);
      }
    }
    if (route_ == Route::kCollectLast && payload_left_ == 0 && !release_block()) break;
  }
  return {};
}

// How many of `bytes` are ordinary frames, of which the last may be incomplete. Steps over them.
std::size_t HeaderFilter::passable(std::string_view bytes) {
  if (route_ != Route::kPass || !header_.empty()) return 0;
  std::size_t end = payload_left_;
  while (end + FrameHeader::kBytes <= bytes.size()) {
    const FrameHeader header = FrameHeader::parse({&bytes[end], FrameHeader::kBytes});
    if (may_hold_long_header(header)) break;
    end += FrameHeader::kBytes + header.length;
  }
  const std::size_t size = std::min(end, bytes.size());
  payload_left_ = end - size;
  return size;
}

void HeaderFilter::begin_frame(std::string_view bytes) {
  const FrameHeader header = FrameHeader::parse(bytes);
  payload_left_ = header.length;
  if (route_ == Route::kPass && !may_hold_long_header(header)) return;
  const std::uint8_t expected = route_ == Route::kPass ? NGHTTP2_HEADERS : NGHTTP2_CONTINUATION;
  const bool more_follow = header.type == expected && !header.has(NGHTTP2_FLAG_END_HEADERS);
  route_ = more_follow ? Route::kCollect : Route::kCollectLast;
}

bool HeaderFilter::release_block() {
  route_ = Route::kPass;
  const std::string frames = std::exchange(collected_, {});
  const std::optional<std::string> block = join_fragments(frames);
  if (!block || block->empty()) return receiver_.filtered(frames);
  const Shortener shortened(*block);
  const FrameHeader first = FrameHeader::parse(frames);
  if (shortened.longest_cut() > 0)
    receiver_.header_too_large(first.stream_id, shortened.longest_cut());
  std::string output;
  append_header_frames(shortened.output(), first, kLargestFrame, output);
  return receiver_.filtered(output);
}

}  // namespace fanout::internal
