#include "fanout/base/compression.h"

#include <absl/strings/str_cat.h>
#include <isa-l/crc.h>
#include <isa-l/crc64.h>
#include <isa-l/igzip_lib.h>
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <new>
#include <stdexcept>
#include <utility>

#include "fanout/base/spares.h"

namespace fanout::internal {
namespace {

// Both libraries count in 32 bits, so longer input is given in steps.
constexpr std::size_t kStepBytes = std::size_t{1} << 30;

// Deflate's fixed code needs no table in the stream. Under the first size it is about as good as
// any, and under the second it beats ISA-L's ready-made one.
constexpr std::size_t kShortText = 1024;
constexpr std::size_t kWorthATable = 4096;

constexpr char kCompressorTag = 0;

using ZlibGuard = std::unique_ptr<z_stream, int (*)(z_stream*)>;

// zlib takes the wrapper as an addition to the size of its window.
int window_bits(std::optional<Wrapper> wrapper) {
  if (!wrapper) return -MAX_WBITS;
  return wrapper == Wrapper::kGzip ? MAX_WBITS + 16 : MAX_WBITS;
}

// Nothing for bare deflate, which some peers send in place of zlib's format. It cannot be mistaken
// for either wrapper: their first bytes would be a reserved type of block, or padding that is not
// 0.
std::optional<Wrapper> wrapper_around(std::string_view bytes) {
  if (bytes.starts_with("\x1f\x8b")) return Wrapper::kGzip;
  if (!bytes.empty() && (bytes.front() & 0x0F) == Z_DEFLATED) return Wrapper::kZlib;
  return std::nullopt;
}

// Gives the stream the next step of `bytes`, if it has used up the last.
void feed(z_stream& stream, std::string_view& bytes) {
  if (stream.avail_in != 0) return;
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(std::min(bytes.size(), kStepBytes));
  bytes.remove_prefix(stream.avail_in);
}

// Has `step` write up to `room` more bytes at the end of `out`, and returns its result.
template <class Step>
int append_output(z_stream& stream, std::string& out, std::size_t room, Step step) {
  const std::size_t used = out.size();
  stream.avail_out = static_cast<uInt>(std::min(room, kStepBytes));
  out.resize(used + stream.avail_out);
  stream.next_out = reinterpret_cast<Bytef*>(out.data() + used);
  const int result = step();
  out.resize(out.size() - stream.avail_out);
  return result;
}

void append_little_endian(std::string& out, std::uint32_t number) {
  for (int shift = 0; shift < 32; shift += 8) out += static_cast<char>(number >> shift);
}

}  // namespace

std::string deflate(std::string_view bytes, Wrapper wrapper) {
  constexpr int kMemoryLevel = 8;
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, window_bits(wrapper), kMemoryLevel,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  const ZlibGuard guard(&stream, deflateEnd);
  const std::size_t room = deflateBound(&stream, bytes.size());
  std::string out;
  for (int result = Z_OK; result == Z_OK;) {
    feed(stream, bytes);
    result = append_output(stream, out, room, [&] {
      return ::deflate(&stream, bytes.empty() ? Z_FINISH : Z_NO_FLUSH);
    });
  }
  out.shrink_to_fit();
  return out;
}

absl::StatusOr<std::string> inflate(std::string_view bytes, std::size_t max_bytes,
                                    std::optional<Wrapper> wrapper) {
  constexpr std::size_t kRoom = std::size_t{16} << 10;
  if (!wrapper) wrapper = wrapper_around(bytes);
  z_stream stream{};
  if (inflateInit2(&stream, window_bits(wrapper)) != Z_OK) throw std::bad_alloc();
  const ZlibGuard guard(&stream, inflateEnd);
  std::string out;
  while (true) {
    feed(stream, bytes);
    // One byte past the limit is enough to show that it was passed.
    const std::size_t room = std::min(kRoom, max_bytes - out.size()) + 1;
    const int result =
        append_output(stream, out, room, [&] { return ::inflate(&stream, Z_NO_FLUSH); });
    if (out.size() > max_bytes) {
      return absl::ResourceExhaustedError(absl::StrCat("inflates to over ", max_bytes, " bytes"));
    }
    if (result == Z_STREAM_END && stream.avail_in == 0 && bytes.empty()) return out;
    if (result == Z_STREAM_END && wrapper == Wrapper::kGzip) {
      inflateReset(&stream);  // A gzip file may be several, one after another.
    } else if (result != Z_OK) {
      return absl::DataLossError("the compressed bytes are corrupt or cut short");
    }
  }
}

std::uint64_t crc64(std::string_view bytes, std::uint64_t before) {
  return crc64_ecma_refl(before, reinterpret_cast<const unsigned char*>(bytes.data()),
                         bytes.size());
}

// ISA-L's state and buffers. They are too large to allocate for each response, so they are spares.
class GzipStream::Compressor : public spares::Object {
 public:
  Compressor() { bytes_held = sizeof(Compressor); }

  // Begins a series of deflate blocks that refer to nothing before them. With `own_codes`, each
  // gets a Huffman code made for it, which takes some microseconds.
  void reset(bool own_codes) {
    isal_deflate_init(&stream_);
    if (!own_codes) return;
    stream_.level = 1;
    stream_.level_buf = level_buffer_.data();
    stream_.level_buf_size = level_buffer_.size();
  }

  // Compresses all of `bytes`, and ends on a byte boundary.
  void compress(std::string_view bytes, bool last, std::string& out) {
    if (stream_.level == 0) {
      const int code =
          bytes.size() < kWorthATable ? IGZIP_HUFFTABLE_STATIC : IGZIP_HUFFTABLE_DEFAULT;
      isal_deflate_set_hufftables(&stream_, nullptr, code);
    }
    do {
      // ISA-L only reads its input, but does not say so.
      stream_.next_in = reinterpret_cast<std::uint8_t*>(const_cast<char*>(bytes.data()));
      stream_.avail_in = std::min(bytes.size(), kStepBytes);
      bytes.remove_prefix(stream_.avail_in);
      stream_.end_of_stream = last && bytes.empty() ? 1 : 0;
      stream_.flush = stream_.end_of_stream != 0 ? NO_FLUSH : SYNC_FLUSH;
      drain(out);
    } while (!bytes.empty());
  }

 private:
  void drain(std::string& out) {
    do {
      stream_.next_out = output_.data();
      stream_.avail_out = output_.size();
      if (isal_deflate(&stream_) != COMP_OK) throw std::logic_error("ISA-L refused to compress");
      out.append(reinterpret_cast<const char*>(output_.data()), output_.size() - stream_.avail_out);
    } while (stream_.avail_out == 0 || stream_.avail_in != 0);
  }

  isal_zstream stream_{};
  alignas(16) std::array<std::uint8_t, ISAL_DEF_LVL1_SMALL> level_buffer_{};
  std::array<std::uint8_t, std::size_t{16} << 10> output_{};
};

GzipStream::GzipStream(Text text) : text_(text) {}

GzipStream::~GzipStream() { release_compressor(); }

void GzipStream::compress(std::string_view bytes, bool last, std::string& out) {
  // The magic number, deflate, no flags or time, the fastest method, Unix.
  constexpr std::string_view kHeader("\x1f\x8b\x08\0\0\0\0\0\x04\x03", 10);
  if (bytes.empty() && !last) return;
  const bool is_first = pieces_++ == 0;
  if (is_first) out += kHeader;

  // Most pages are two pieces, with a wait for backends between them. So the first piece stands
  // alone, and a waiting page holds no compressor. From the second on, each can refer to the
  // others.
  if (!compressor_) {
    compressor_ = spares::take<Compressor>({&kCompressorTag});
    if (!compressor_) compressor_ = std::make_unique<Compressor>();
    const bool is_short = (is_first || last) && bytes.size() < kShortText;
    const bool is_long_html = text_ == Text::kHtml && bytes.size() >= kWorthATable;
    compressor_->reset(/*own_codes=*/!is_short && !is_long_html);
  }
  compressor_->compress(bytes, last, out);
  if (is_first || last) release_compressor();

  checksum_ = crc32_gzip_refl(checksum_, reinterpret_cast<const unsigned char*>(bytes.data()),
                              bytes.size());
  size_ += bytes.size();
  if (!last) return;
  append_little_endian(out, checksum_);
  append_little_endian(out, size_);
}

void GzipStream::release_compressor() {
  if (compressor_) spares::give_back({&kCompressorTag}, std::move(compressor_));
}

}  // namespace fanout::internal
