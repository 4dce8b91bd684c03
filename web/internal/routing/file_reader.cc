#include "fanout/web/internal/routing/file_reader.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

namespace fanout::web::internal {
namespace {

FileStamp to_stamp(const struct stat& status) {
  const auto nanoseconds = [](timespec time) {
    return (time.tv_sec * 1'000'000'000) + time.tv_nsec;
  };
  return {status.st_dev, status.st_ino, static_cast<std::uint64_t>(status.st_size),
          nanoseconds(status.st_mtim), nanoseconds(status.st_ctim)};
}

}  // namespace

std::optional<FileStamp> stamp_of(const std::string& path) {
  struct stat status = {};
  if (::stat(path.c_str(), &status) != 0) {
    // Any other error is the server's trouble, and must not be cached by a CDN as a 404.
    if (errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG || errno == ELOOP ||
        errno == EACCES) {
      return std::nullopt;
    }
    throw std::system_error(errno, std::generic_category(), path);
  }
  if (!S_ISREG(status.st_mode)) return std::nullopt;
  return to_stamp(status);
}

FileReader::FileReader(std::string path, std::uint64_t start, std::uint64_t size)
    : path_(std::move(path)), start_(start), left_(size) {}

std::string_view FileReader::next_block() {
  return offload_past_deadline([this] { return read_block(); });
}

void FileReader::for_next_blocks(absl::FunctionRef<void(std::string_view)> use) {
  constexpr int kBlocksInAStep = 16;
  offload_past_deadline([&] {
    for (int i = 0; i < kBlocksInAStep && !is_at_end(); ++i) use(read_block());
  });
}

FileStamp FileReader::stamp() const {
  return offload_past_deadline([this] {
    struct stat status = {};
    if (::fstat(::fileno(file_.get()), &status) != 0) {
      throw std::system_error(errno, std::generic_category(), path_);
    }
    return to_stamp(status);
  });
}

// Blocks.
std::string_view FileReader::read_block() {
  if (!file_) {
    file_.reset(std::fopen(path_.c_str(), "re"));
    if (!file_ || ::fseeko(file_.get(), static_cast<off_t>(start_), SEEK_SET) != 0) {
      throw std::system_error(errno, std::generic_category(), path_);
    }
  }
  buffer_.resize(std::min<std::uint64_t>(left_, kBlockBytes));
  const std::size_t count = std::fread(buffer_.data(), 1, buffer_.size(), file_.get());
  if (std::ferror(file_.get()) != 0) throw std::system_error(errno, std::generic_category(), path_);
  left_ = count < buffer_.size() ? 0 : left_ - count;
  return {buffer_.data(), count};
}

}  // namespace fanout::web::internal
