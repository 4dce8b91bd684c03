#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

namespace fanout::web::internal {

// What a connection has read and not yet parsed. It is small, except while a large request arrives.
class InputBuffer {
 public:
  InputBuffer() : storage_(kFirstBytes, '\0'), unparsed_(std::string_view(storage_).substr(0, 0)) {}
  InputBuffer(const InputBuffer&) = delete;
  InputBuffer& operator=(const InputBuffer&) = delete;

  // The parser takes from its front.
  std::string_view& unparsed() { return unparsed_; }
  [[nodiscard]] std::size_t capacity() const { return storage_.size(); }

  void discard() { unparsed_.remove_prefix(unparsed_.size()); }

  // The next two move the bytes, so no read may be pending.

  // Doubles the buffer, up to `most` bytes, if the last read filled it.
  void grow_if_filled(std::size_t most) {
    if (unparsed_.data() + unparsed_.size() != storage_.data() + storage_.size()) return;
    if (storage_.size() < most) resize(std::min(2 * storage_.size(), most));
  }

  void shrink_if_large() {
    if (storage_.size() > kKeptBytes && unparsed_.size() < kFirstBytes) resize(kFirstBytes);
  }

  // Where the next read goes. Empty if the buffer is full.
  std::span<char> make_room() {
    std::memmove(storage_.data(), unparsed_.data(), unparsed_.size());
    unparsed_ = {storage_.data(), unparsed_.size()};
    return std::span(storage_).subspan(unparsed_.size());
  }

  void commit(std::size_t size) { unparsed_ = {unparsed_.data(), unparsed_.size() + size}; }

 private:
  static constexpr std::size_t kFirstBytes = 2048;
  static constexpr std::size_t kKeptBytes = 8192;  // Enough for a request with many cookies.

  void resize(std::size_t size) {
    std::string storage(size, '\0');
    unparsed_.copy(storage.data(), size);
    storage_.swap(storage);
    unparsed_ = {storage_.data(), unparsed_.size()};
  }

  std::string storage_;
  std::string_view unparsed_;
};

}  // namespace fanout::web::internal
