#pragma once

#include <google/protobuf/message_lite.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

// Memory that a loop's thread keeps from one call for the next. Fresh memory is what large messages
// mostly cost, in page faults, and a good part of what small calls do. Anything here may be given
// back on any thread; one that keeps no spares just frees it.
namespace fanout::internal::spares {

// How long a burst may leave memory behind.
inline constexpr std::chrono::seconds kLife{5};

// Like malloc and free.
void* allocate(std::size_t bytes) noexcept;
void release(void* block) noexcept;
void* reallocate(void* block, std::size_t bytes) noexcept;

// A base for what is made and deleted once for each call.
struct Allocated {
  static void* operator new(std::size_t bytes);
  static void operator delete(void* block) { release(block); }
};

// A string with room for `bytes`, of any length and content.
std::string take_buffer(std::size_t bytes);
void give_back(std::string buffer);

struct MessageReturn {
  void operator()(google::protobuf::MessageLite* message) const;

  const google::protobuf::MessageLite* prototype = nullptr;  // Null if it is not to be kept.
  std::uint32_t size_class = 0;
  std::uint32_t generation = 0;
};
using MessagePtr = std::unique_ptr<google::protobuf::MessageLite, MessageReturn>;

// A message to parse `wire_bytes` into, whose strings and elements may be left from an earlier one
// of that size. The prototype must be static.
MessagePtr take_message(const google::protobuf::MessageLite& prototype, std::size_t wire_bytes);

// Has this thread keep spares, until drop_all() frees them all.
void keep();
void drop_all();

}  // namespace fanout::internal::spares
