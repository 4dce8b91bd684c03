#include "fanout/client/internal/wire/codec.h"

#include <absl/strings/str_cat.h>
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <climits>
#include <memory>
#include <new>

#include "fanout/base/text.h"

namespace fanout::internal {
namespace {

using ZlibGuard = std::unique_ptr<z_stream, int (*)(z_stream*)>;

int window_bits(Compression compression) {
  return compression == Compression::kGzip ? MAX_WBITS + 16 : MAX_WBITS;
}

void set_input(z_stream& stream, std::string_view bytes) {
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
}

// Makes `out` `size` bytes long, and has the stream write after its first `used`.
void set_output(z_stream& stream, std::string& out, std::size_t used, std::size_t size) {
  out.resize(size);
  stream.next_out = reinterpret_cast<Bytef*>(out.data() + used);
  stream.avail_out = static_cast<uInt>(size - used);
}

absl::Status decompress(WireMessage message, std::size_t limit, std::string& out) {
  z_stream stream{};
  if (inflateInit2(&stream, window_bits(message.compression)) != Z_OK) throw std::bad_alloc();
  const ZlibGuard guard(&stream, inflateEnd);
  set_input(stream, message.bytes);
  int result = Z_OK;
  while (result == Z_OK && stream.total_out <= limit) {
    const std::size_t wanted = std::max<std::size_t>(2 * stream.total_out, 4096);
    set_output(stream, out, stream.total_out, std::min(wanted, limit + 1));
    result = inflate(&stream, Z_NO_FLUSH);
  }
  if (stream.total_out > limit) {
    return too_large("decompressed reply of at least", stream.total_out, "max_receive_bytes",
                     limit);
  }
  if (result != Z_STREAM_END || stream.avail_in != 0) {
    return absl::InternalError(
        absl::StrCat("the reply's ", to_absl(encoding_name(message.compression)), " is corrupt"));
  }
  out.resize(stream.total_out);
  return {};
}

}  // namespace

absl::Status too_large(std::string_view what, std::size_t size, std::string_view option,
                       std::size_t limit) {
  return absl::ResourceExhaustedError(
      absl::StrCat(to_absl(what), " ", size, " bytes exceeds ", to_absl(option), " (", limit, ")"));
}

absl::Status parse_reply(WireMessage message, std::size_t max_receive_bytes,
                         google::protobuf::MessageLite& reply) {
  const std::size_t limit = std::min(max_receive_bytes, kLargestMessage);
  if (message.bytes.size() > limit) {
    return too_large("reply of", message.bytes.size(), "max_receive_bytes", limit);
  }
  std::string plain;
  if (message.compression != Compression::kNone) {
    if (absl::Status status = decompress(message, limit, plain); !status.ok()) return status;
    message.bytes = plain;
  }
  return check_parsed(
      reply.ParsePartialFromArray(message.bytes.data(), static_cast<int>(message.bytes.size())),
      reply);
}

absl::Status check_parsed(bool parsed, const google::protobuf::MessageLite& reply) {
  if (parsed && reply.IsInitialized()) return {};
  return absl::InternalError(absl::StrCat("the reply is not a valid ", reply.GetTypeName()));
}

std::string_view encoding_name(Compression compression) {
  if (compression == Compression::kNone) return "identity";
  return compression == Compression::kGzip ? "gzip" : "deflate";
}

std::optional<Compression> encoding_named(std::string_view name) {
  for (const auto compression : {Compression::kNone, Compression::kGzip, Compression::kDeflate}) {
    if (name == encoding_name(compression)) return compression;
  }
  return std::nullopt;
}

std::string compress(std::string_view bytes, Compression compression) {
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, window_bits(compression), 8,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  const ZlibGuard guard(&stream, deflateEnd);
  std::string out;
  set_input(stream, bytes);
  set_output(stream, out, 0, deflateBound(&stream, bytes.size()));
  deflate(&stream, Z_FINISH);
  out.resize(stream.total_out);
  return out;
}

}  // namespace fanout::internal
