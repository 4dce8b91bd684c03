#pragma once

#include <absl/functional/function_ref.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <fstream>
#include <string>
#include <string_view>

#include "fanout/loop/offload.h"
#include "fanout/loop/scope.h"

namespace fanout::web::internal {

// A large file, or a slow client, may need far longer than the request's deadline. So each step on
// the disk has a time limit of its own. A download ends when a write to its page is cancelled.
template <class Step>
auto offload_past_deadline(Step step) {
  const Scope own_limit({.timeout = std::chrono::seconds(30), .shield = true});
  return offload(step);
}

// Reads a part of a file on worker threads. Each step is short, so that however many large files
// are being read, other work gets its turn. Failures throw std::system_error.
class FileReader {
 public:
  static constexpr std::size_t kBlockBytes = std::size_t{256} << 10;

  FileReader(std::string path, std::uint64_t start, std::uint64_t size);

  // Of the part, or of the file if that comes first.
  [[nodiscard]] bool is_at_end() const { return left_ == 0; }

  // Suspends. The block is valid until the next call.
  std::string_view next_block();

  // Suspends while a worker calls `use` for each remaining block.
  void for_each_block(absl::FunctionRef<void(std::string_view)> use);

 private:
  std::string_view read_block();

  std::string path_;
  std::uint64_t start_;
  std::uint64_t left_;
  std::ifstream stream_;
  std::string buffer_;
};

}  // namespace fanout::web::internal
