#include "fanout/web/internal/routing/file_cache.h"

#include <absl/strings/str_format.h>
#include <sys/stat.h>

#include <boost/crc.hpp>
#include <cerrno>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <system_error>
#include <utility>

#include "fanout/base/compression.h"
#include "fanout/web/internal/page/content_coding.h"
#include "fanout/web/internal/routing/media_type.h"

namespace fanout::web::internal {
namespace {

namespace fs = std::filesystem;

// CRC-64/XZ. It is the same in every process, so that all replicas of a site agree on an ETag.
using Checksum = boost::crc_optimal<64, 0x42F0E1EBA9EA3693, ~0ULL, ~0ULL, true, true>;

// File systems keep time in ticks, the coarsest in whole seconds.
bool is_of_an_earlier_tick(const FileStamp& stamp) {
  const auto since_epoch = std::chrono::system_clock::now().time_since_epoch();
  return since_epoch - std::chrono::nanoseconds(stamp.changed_ns) > std::chrono::seconds(2);
}

// Sets the tag, and the bytes if there are at most `max_kept`.
void read_content(FileVersion& version, std::size_t max_kept) {
  std::ifstream stream(version.real_path, std::ios::binary);
  if (!stream) throw std::system_error(errno, std::generic_category(), version.real_path);
  if (version.stamp.size <= max_kept) version.bytes.emplace().reserve(version.stamp.size);

  Checksum checksum;
  std::uint64_t size = 0;
  std::string block(std::size_t{64} << 10, '\0');
  while (stream.read(block.data(), std::ssize(block)).gcount() > 0) {
    const auto count = static_cast<std::size_t>(stream.gcount());
    checksum.process_bytes(block.data(), count);
    size += count;
    if (size > max_kept) version.bytes.reset();
    if (version.bytes) version.bytes->append(block, 0, count);
  }
  if (stream.bad()) throw std::system_error(errno, std::generic_category(), version.real_path);
  version.tag = absl::StrFormat(R"("%x-%016x")", size, checksum.checksum());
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
  return FileStamp{status.st_dev, status.st_ino, static_cast<std::uint64_t>(status.st_size),
                   (status.st_ctim.tv_sec * 1'000'000'000) + status.st_ctim.tv_nsec};
}

FileCache::FileCache(std::string folder, std::size_t max_bytes, bool may_gzip)
    : folder_(std::move(folder)), max_bytes_(max_bytes), may_gzip_(may_gzip) {}

std::shared_ptr<const FileVersion> FileCache::get(const std::string& path) {
  const std::optional<FileStamp> stamp = stamp_of(folder_ + '/' + path);
  if (!stamp) return nullptr;
  std::shared_ptr<const FileVersion> version = find(path);
  const auto is_current = [&] {
    return version && version->stamp_is_reliable && version->stamp == *stamp;
  };
  if (is_current()) return version;

  const std::lock_guard lock(loading_[std::hash<std::string>()(path) % loading_.size()]);
  version = find(path);
  if (is_current()) return version;
  version = load(path, version.get());
  if (version) store(path, version);
  return version;
}

std::shared_ptr<const FileVersion> FileCache::load(const std::string& path,
                                                   const FileVersion* previous) const {
  // The folder is resolved each time, since it may be a link that a release moves.
  std::error_code error;
  const fs::path root = fs::canonical(folder_, error) / "";
  if (error) return nullptr;
  FileVersion version{.real_path = fs::canonical(root.native() + path, error)};
  if (error || !version.real_path.starts_with(root.native())) return nullptr;
  const std::optional<FileStamp> stamp = stamp_of(version.real_path);
  if (!stamp) return nullptr;
  version.stamp = *stamp;
  version.stamp_is_reliable = is_of_an_earlier_tick(*stamp);
  read_content(version, max_bytes_ / 8);

  constexpr std::size_t kWorthCompressing = 1024;
  if (previous != nullptr && previous->bytes == version.bytes) {
    version.gzipped = previous->gzipped;
  } else if (may_gzip_ && version.bytes && version.bytes->size() >= kWorthCompressing &&
             is_compressible(media_type_of_file(path))) {
    version.gzipped = fanout::internal::gzip(*version.bytes);
    version.gzipped.shrink_to_fit();
  }
  return std::make_shared<const FileVersion>(std::move(version));
}

std::size_t FileCache::Entry::bytes() const {
  return sizeof(Entry) + sizeof(FileVersion) + (2 * path.size()) + version->real_path.size() +
         (version->bytes ? version->bytes->size() : 0) + version->gzipped.size();
}

std::shared_ptr<const FileVersion> FileCache::find(const std::string& path) {
  const std::lock_guard lock(mutex_);
  const auto found = by_path_.find(path);
  if (found == by_path_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found->second);
  return found->second->version;
}

void FileCache::store(const std::string& path, std::shared_ptr<const FileVersion> version) {
  const std::lock_guard lock(mutex_);
  if (const auto old = by_path_.find(path); old != by_path_.end()) erase(old->second);
  entries_.push_front({path, std::move(version)});
  by_path_[path] = entries_.begin();
  bytes_ += entries_.front().bytes();
  while (bytes_ > max_bytes_) erase(std::prev(entries_.end()));
}

void FileCache::erase(std::list<Entry>::iterator entry) {
  bytes_ -= entry->bytes();
  by_path_.erase(entry->path);
  entries_.erase(entry);
}

}  // namespace fanout::web::internal
