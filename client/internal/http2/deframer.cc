#include "fanout/client/internal/http2/deframer.h"

#include <absl/strings/str_cat.h>

#include <utility>

#include "fanout/client/internal/codec.h"
#include "fanout/client/internal/spares.h"

namespace fanout::internal {

Prefix make_prefix(bool compressed, std::size_t size) {
  const auto byte = [&](int shift) { return static_cast<std::uint8_t>(size >> shift); };
  return {static_cast<std::uint8_t>(compressed), byte(24), byte(16), byte(8), byte(0)};
}

absl::Status Deframer::feed(std::string_view bytes, std::size_t max_receive_bytes,
                            Deliver deliver) {
  while (!bytes.empty()) {
    const std::size_t copied = bytes.copy(reinterpret_cast<char*>(prefix_.data()) + prefix_size_,
                                          kPrefixBytes - prefix_size_);
    bytes.remove_prefix(copied);
    prefix_size_ += copied;
    if (prefix_size_ < kPrefixBytes) break;

    if (prefix_[0] > 1) {
      return absl::InternalError(absl::StrCat("a reply has the unknown flag ", prefix_[0]));
    }
    std::size_t size = 0;
    for (std::size_t i = 1; i < kPrefixBytes; ++i) size = (size << 8) | prefix_[i];
    if (size > max_receive_bytes) {
      return too_large("reply of", size, "max_receive_bytes", max_receive_bytes);
    }

    std::string_view message = bytes.substr(0, size - partial_.size());
    bytes.remove_prefix(message.size());
    if (message.size() < size) {
      if (partial_.empty()) {
        partial_ = spares::take_buffer(size);
        partial_.clear();
      }
      message = partial_.append(message);
      if (message.size() < size) break;
    }
    absl::Status status = deliver(message, prefix_[0] == 1);
    if (!status.ok()) return status;
    prefix_size_ = 0;
    if (!partial_.empty()) spares::give_back(std::exchange(partial_, {}));
  }
  return {};
}

}  // namespace fanout::internal
