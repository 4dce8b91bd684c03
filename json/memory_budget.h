#pragma once

#include <absl/container/flat_hash_map.h>
#include <google/protobuf/message.h>

#include <cstddef>
#include <memory>

namespace fanout::internal {

// Estimates the memory of a result while it is built. Two bytes of JSON, "{}", can stand for a
// message of hundreds, so a limit on the text is no limit on the result.
class MemoryBudget {
 public:
  struct Exceeded {};

  explicit MemoryBudget(std::size_t limit) : limit_(limit) {}

  // Counts a block of the heap, with malloc's header and a pointer to it. Throws Exceeded.
  void allocate(std::size_t bytes) {
    constexpr std::size_t kOverhead = 24;
    used_ += (bytes + kOverhead) * copies_;
    if (used_ > limit_) throw Exceeded();
  }

  // Counts a message, apart from what its fields point to.
  void allocate(const google::protobuf::Message& message,
                const google::protobuf::Descriptor& type) {
    // Finding a type's size takes longer than a small reply does to parse.
    constexpr std::size_t kUncountedMessages = 256;
    if (++messages_ <= kUncountedMessages) return;
    std::size_t& size = sizes_[&type];
    if (size == 0)
      size = std::unique_ptr<google::protobuf::Message>(message.New())->SpaceUsedLong();
    allocate(size);
  }

  // A map that was filled by reflection is copied, with all that it holds, when C++ first reads it.
  void enter_map() { ++copies_; }
  void leave_map() { --copies_; }

 private:
  const std::size_t limit_;
  std::size_t used_ = 0;
  std::size_t copies_ = 1;
  std::size_t messages_ = 0;
  absl::flat_hash_map<const google::protobuf::Descriptor*, std::size_t> sizes_;
};

}  // namespace fanout::internal
