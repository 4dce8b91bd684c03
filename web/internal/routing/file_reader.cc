#include "fanout/web/internal/routing/file_reader.h"

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

namespace fanout::web::internal {

FileReader::FileReader(std::string path, std::uint64_t start, std::uint64_t size)
    : path_(std::move(path)), start_(start), left_(size) {}

std::string_view FileReader::next_block() {
  return offload_past_deadline([this] { return read_block(); });
}

void FileReader::for_each_block(absl::FunctionRef<void(std::string_view)> use) {
  constexpr int kBlocksInAStep = 16;
  while (!is_at_end()) {
    offload_past_deadline([&] {
      for (int i = 0; i < kBlocksInAStep && !is_at_end(); ++i) use(read_block());
    });
  }
}

// Blocks.
std::string_view FileReader::read_block() {
  if (!stream_.is_open()) {
    stream_.open(path_, std::ios::binary);
    if (!stream_ || !stream_.seekg(static_cast<std::streamoff>(start_))) {
      throw std::system_error(errno, std::generic_category(), path_);
    }
  }
  buffer_.resize(std::min<std::uint64_t>(left_, kBlockBytes));
  stream_.read(buffer_.data(), std::ssize(buffer_));
  if (stream_.bad()) throw std::system_error(errno, std::generic_category(), path_);
  const auto count = static_cast<std::size_t>(stream_.gcount());
  left_ = stream_.eof() ? 0 : left_ - count;
  return {buffer_.data(), count};
}

}  // namespace fanout::web::internal
