#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

// Deflate, from two libraries. Responses go through ISA-L, which is several times as fast as zlib
// at zlib's lowest level. zlib does the rest: it compresses better, and has long met hostile input.
namespace fanout::internal {

// What stands around the deflated bytes. HTTP and gRPC call the second "deflate".
enum class Wrapper : std::uint8_t { kGzip, kZlib };

// Compresses in one go, for size more than speed.
std::string deflate(std::string_view bytes, Wrapper wrapper);
inline std::string gzip(std::string_view bytes) { return deflate(bytes, Wrapper::kGzip); }

// Decompresses `bytes`. Unless `wrapper` is named, they may have either or none. Fails with
// RESOURCE_EXHAUSTED as soon as there are more than `max_bytes`, and with DATA_LOSS if they are
// corrupt or cut short.
absl::StatusOr<std::string> inflate(std::string_view bytes, std::size_t max_bytes,
                                    std::optional<Wrapper> wrapper = std::nullopt);

// CRC-64/XZ of `bytes`, going on from that of what came before them.
std::uint64_t crc64(std::string_view bytes, std::uint64_t before = 0);

// One gzip stream, compressed piece by piece for speed.
class GzipStream {
 public:
  // ISA-L has a ready-made Huffman code, with which it is a third quicker. That costs HTML 10 to
  // 20% more bytes, but JSON up to 80%, so only HTML gets it.
  enum class Text : std::uint8_t { kHtml, kOther };

  explicit GzipStream(Text text);
  GzipStream(const GzipStream&) = delete;
  GzipStream& operator=(const GzipStream&) = delete;
  ~GzipStream();

  // Appends to `out` enough for a reader to decode all that was given so far. `last` ends the
  // stream.
  void compress(std::string_view bytes, bool last, std::string& out);

 private:
  class Compressor;

  void release_compressor();

  std::unique_ptr<Compressor> compressor_;
  Text text_;
  std::size_t pieces_ = 0;
  std::uint32_t checksum_ = 0;
  std::uint32_t size_ = 0;  // Modulo 2^32, as gzip records it.
};

}  // namespace fanout::internal
