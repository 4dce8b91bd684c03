// Messages come out the same wherever their bytes are cut, and within their limit however they are
// compressed. So do the frames that pass the filter of long headers.

#include <fuzzer/FuzzedDataProvider.h>
#include <google/protobuf/wrappers.pb.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "fanout/client/internal/grpc/codec.h"
#include "fanout/client/internal/wire/content_encoding.h"
#include "fanout/net/grpc/deframer.h"
#include "fanout/net/http2/frame.h"
#include "fanout/net/http2/header_filter.h"
#include "tests/fuzz/property.h"

namespace fanout::test {
namespace {

struct Framing {
  std::vector<std::pair<std::string, bool>> messages;
  absl::StatusCode error = absl::StatusCode::kOk;
  bool cut_short = false;

  bool operator==(const Framing&) const = default;
};

// The protocol's rule, applied to all the bytes at once.
Framing read_whole(std::string_view bytes, std::size_t limit) {
  Framing result;
  while (bytes.size() >= 5) {
    std::size_t size = 0;
    for (const unsigned char byte : bytes.substr(1, 4)) size = (size * 256) + byte;
    if (bytes[0] != 0 && bytes[0] != 1) return {result.messages, absl::StatusCode::kInternal};
    if (size > limit) return {result.messages, absl::StatusCode::kResourceExhausted};
    if (bytes.size() < 5 + size) break;
    result.messages.emplace_back(bytes.substr(5, size), bytes[0] == 1);
    bytes.remove_prefix(5 + size);
  }
  result.cut_short = !bytes.empty();
  return result;
}

struct Joiner final : internal::PieceSink {
  explicit Joiner(Framing& to) : result(to) {}

  absl::Status take(std::string_view piece) override {
    require(!piece.empty() && message.size() + piece.size() <= size);
    if (message.append(piece).size() == size) {
      result.messages.emplace_back(std::exchange(message, {}), false);
    }
    return absl::OkStatus();
  }

  Framing& result;
  std::size_t size = 0;
  std::string message;
};

Framing read_in_pieces(std::string_view bytes, std::size_t limit, std::size_t piece_size) {
  Framing result;
  internal::Deframer deframer;
  const auto keep = [&](std::string_view message, bool compressed) {
    result.messages.emplace_back(message, compressed);
    return absl::OkStatus();
  };
  Joiner joiner(result);
  const auto divert = [&](std::string_view /*start*/, std::size_t size) -> internal::PieceSink* {
    joiner.size = size;
    return size % 2 == 0 ? &joiner : nullptr;
  };
  for (std::size_t at = 0; at < bytes.size(); at += piece_size) {
    // A copy, so that ASan sees a read past the piece or after its time.
    const std::string_view part = bytes.substr(at, piece_size);
    const std::vector<char> piece(part.begin(), part.end());
    result.error = deframer.feed({piece.data(), piece.size()}, limit, keep, divert).code();
    if (result.error != absl::StatusCode::kOk) return result;
  }
  result.cut_short = deframer.inside_message();
  return result;
}

void check_compression(const std::string& bytes, std::size_t limit, Compression compression) {
  google::protobuf::BytesValue sent;
  google::protobuf::BytesValue got;
  sent.set_value(bytes);
  const std::string packed = internal::compress(sent.SerializeAsString(), compression);
  const absl::Status status = internal::parse_reply({packed, compression}, limit, got);
  const bool fits = std::max(packed.size(), sent.ByteSizeLong()) <= limit;
  require(fits ? status.ok() && got.value() == bytes : absl::IsResourceExhausted(status));

  const std::string_view cut = std::string_view(packed).substr(0, limit % packed.size());
  require(!internal::parse_reply({cut, compression}, SIZE_MAX, got).ok());
  if (internal::parse_reply({bytes, compression}, limit, got).ok())
    require(got.value().size() <= limit);
}

struct Filtered final : internal::HeaderFilter::Receiver {
  bool filtered(std::string_view bytes) override {
    output += bytes;
    return true;
  }
  void header_too_large(std::int32_t /*stream_id*/, std::size_t /*bytes*/) override {
    require(false);  // No input is that long.
  }

  std::string output;
};

// Nothing if the filter refuses them.
std::optional<std::string> filter_in_pieces(std::string_view bytes, std::size_t piece_size) {
  Filtered result;
  internal::HeaderFilter filter(result);
  for (std::size_t at = 0; at < bytes.size(); at += piece_size) {
    const std::string_view part = bytes.substr(at, piece_size);
    const std::vector<char> piece(part.begin(), part.end());
    if (!filter.feed({piece.data(), piece.size()}).ok()) return std::nullopt;
  }
  return result.output;
}

void check_header_filter(const std::string& bytes, std::size_t piece_size) {
  require(filter_in_pieces(bytes, piece_size) == filter_in_pieces(bytes, bytes.size()));

  // As a header block in several frames, valid or not, they are joined and otherwise unchanged.
  std::string several;
  std::string one;
  internal::append_header_frames(bytes, {.stream_id = 1}, piece_size, several);
  internal::append_header_frames(bytes, {.stream_id = 1}, bytes.size(), one);
  require(filter_in_pieces(several, piece_size) == one);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  FuzzedDataProvider input(data, size);
  const auto limit = input.ConsumeIntegralInRange<std::size_t>(0, 255);
  const auto piece_size = input.ConsumeIntegralInRange<std::size_t>(1, 64);
  const auto compression =
      input.PickValueInArray({Compression::kNone, Compression::kGzip, Compression::kDeflate});
  const std::string bytes = input.ConsumeRemainingBytesAsString();
  require(read_in_pieces(bytes, limit, piece_size) == read_whole(bytes, limit));
  if (compression != Compression::kNone) check_compression(bytes, limit, compression);
  check_header_filter(bytes, piece_size);
  return 0;
}

}  // namespace fanout::test
