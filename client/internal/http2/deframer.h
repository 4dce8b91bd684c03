#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace fanout::internal {

// Before each gRPC message: a flag for compression, and its length.
inline constexpr std::size_t kPrefixBytes = 5;
using Prefix = std::array<std::uint8_t, kPrefixBytes>;

Prefix make_prefix(bool compressed, std::size_t size);

// Cuts a stream's bytes into messages, wherever its frames happen to end.
class Deframer {
 public:
  using Deliver = absl::FunctionRef<absl::Status(std::string_view message, bool compressed)>;

  // A message that lies whole in `bytes` is delivered without a copy. After an error, stop.
  absl::Status feed(std::string_view bytes, std::size_t max_receive_bytes, Deliver deliver);

  bool inside_message() const { return prefix_size_ > 0; }

 private:
  Prefix prefix_{};
  std::uint8_t prefix_size_ = 0;
  std::string partial_;
};

}  // namespace fanout::internal
