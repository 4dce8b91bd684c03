#include "fanout/net/grpc/deframer.h"

#include <absl/strings/str_cat.h>

#include <utility>

#include "fanout/base/spares.h"

namespace fanout::internal {

Prefix make_prefix(bool compressed, std::size_t size) {
  const auto byte = [&](int shift) { return static_cast<std::uint8_t>(size >> shift); };
  return {static_cast<std::uint8_t>(compressed), byte(24), byte(16), byte(8), byte(0)};
}

std::size_t size_in_prefix(const Prefix& prefix) {
  std::size_t size = 0;
  for (std::size_t i = 1; i < kPrefixBytes; ++i) size = (size << 8) | prefix[i];
  return size;
}

absl::Status Deframer::feed(std::string_view bytes, std::size_t max_receive_bytes, Deliver deliver,
                            Divert divert) {
  while (!bytes.empty()) {
    const std::size_t copied = bytes.copy(reinterpret_cast<char*>(prefix_.data()) + prefix_size_,
                                          kPrefixBytes - prefix_size_);
    bytes.remove_prefix(copied);
    prefix_size_ += copied;
    if (prefix_size_ < kPrefixBytes) break;

    if (prefix_[0] > 1) {
      return absl::InternalError(absl::StrCat("a reply has the unknown flag ", prefix_[0]));
    }
    const std::size_t size = size_in_prefix(prefix_);
    if (size > max_receive_bytes) {
      return too_large("reply of", size, "max_receive_bytes", max_receive_bytes);
    }

    const bool compressed = prefix_[0] == 1;
    const std::string_view piece = bytes.substr(0, size - received_);
    if (piece.empty() && size > 0) break;
    bytes.remove_prefix(piece.size());
    if (received_ == 0 && piece.size() < size) {
      sink_ = compressed ? nullptr : divert(piece, size);
      if (sink_ == nullptr) (partial_ = spares::take_buffer(size)).clear();
    }
    received_ += piece.size();

    absl::Status status;
    if (piece.size() == size) {
      status = deliver(piece, compressed);
    } else if (sink_ != nullptr) {
      status = sink_->take(piece);
    } else if (partial_.append(piece).size() == size) {
      status = deliver(partial_, compressed);
      spares::give_back(std::exchange(partial_, {}));
    }
    if (!status.ok()) return status;
    if (received_ == size) received_ = prefix_size_ = 0;
  }
  return {};
}

}  // namespace fanout::internal
