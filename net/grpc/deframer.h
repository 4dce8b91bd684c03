#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "fanout/net/message.h"

namespace fanout::internal {

// Before each gRPC message: a flag for compression, and its length.
inline constexpr std::size_t kPrefixBytes = 5;
using Prefix = std::array<std::uint8_t, kPrefixBytes>;

Prefix make_prefix(bool compressed, std::size_t size);
std::size_t size_in_prefix(const Prefix& prefix);

// Cuts a stream's bytes into messages, wherever its frames happen to end.
class Deframer {
 public:
  using Deliver = absl::FunctionRef<absl::Status(std::string_view message, bool compressed)>;
  using Divert = absl::FunctionRef<PieceSink*(std::string_view start, std::size_t size)>;

  // A message that lies whole in `bytes` is delivered without a copy. Any other is joined first,
  // unless it is not compressed and `divert` gives a sink for it. After an error, stop.
  absl::Status feed(std::string_view bytes, std::size_t max_receive_bytes, Deliver deliver,
                    Divert divert);

  bool inside_message() const { return prefix_size_ > 0; }

  // What is missing of the message that has begun, once its size is known.
  std::size_t bytes_to_come() const {
    return prefix_size_ == kPrefixBytes ? size_in_prefix(prefix_) - received_ : 0;
  }

 private:
  Prefix prefix_{};
  std::uint8_t prefix_size_ = 0;
  std::uint32_t received_ = 0;  // Of the message.
  PieceSink* sink_ = nullptr;
  std::string partial_;
};

}  // namespace fanout::internal
