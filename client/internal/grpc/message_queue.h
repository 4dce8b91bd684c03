#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "fanout/client/internal/grpc/codec.h"

namespace fanout::internal {

// Messages in one piece of memory, which is reused.
class MessageQueue {
 public:
  bool empty() const { return position_ == bytes_.size(); }
  std::size_t bytes() const { return bytes_.size(); }

  void push(WireMessage message) {
    const Entry entry{static_cast<std::uint32_t>(message.bytes.size()),
                      static_cast<std::uint32_t>(message.compression)};
    bytes_.append(reinterpret_cast<const char*>(&entry), sizeof(entry)).append(message.bytes);
  }

  // Valid until the next push() or refill_from().
  WireMessage pop() {
    Entry entry{};
    std::memcpy(&entry, &bytes_[position_], sizeof(entry));
    position_ += sizeof(entry) + entry.size;
    return {std::string_view(bytes_).substr(position_ - entry.size, entry.size),
            static_cast<Compression>(entry.compression)};
  }

  // Takes all of `other`, from which nothing has been popped. This must be empty.
  void refill_from(MessageQueue& other) {
    bytes_.clear();
    position_ = 0;
    bytes_.swap(other.bytes_);
  }

 private:
  struct Entry {
    std::uint32_t size;
    std::uint32_t compression;
  };

  std::string bytes_;
  std::size_t position_ = 0;
};

}  // namespace fanout::internal
