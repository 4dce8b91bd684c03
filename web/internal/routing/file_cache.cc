#include "fanout/web/internal/routing/file_cache.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_format.h>
#include <sys/stat.h>

#include <cerrno>
#include <chrono>
#include <filesystem>
#include <limits>
#include <system_error>
#include <utility>

#include "fanout/base/compression.h"
#include "fanout/loop/offload.h"
#include "fanout/web/internal/page/content_coding.h"
#include "fanout/web/internal/routing/file_reader.h"
#include "fanout/web/internal/routing/media_type.h"

namespace fanout::web::internal {
namespace {

namespace fs = std::filesystem;

// File systems keep time in ticks, the coarsest in whole seconds.
bool is_of_an_earlier_tick(const FileStamp& stamp) {
  const auto since_epoch = std::chrono::system_clock::now().time_since_epoch();
  return since_epoch - std::chrono::nanoseconds(stamp.changed_ns) > std::chrono::seconds(2);
}

// Sets the size and tag, and the bytes if there are at most `max_kept`. The tag is the same in
// every process, so that all replicas of a site agree on an ETag.
void read_content(FileVersion& version, std::size_t max_kept) {
  if (version.stamp.size <= max_kept) version.bytes.emplace().reserve(version.stamp.size);
  // To its end, since a longer file may have replaced it after its stamp was taken.
  FileReader reader(version.real_path, 0, std::numeric_limits<std::uint64_t>::max());
  std::uint64_t checksum = 0;
  reader.for_each_block([&](std::string_view block) {
    checksum = fanout::internal::crc64(block, checksum);
    version.size += block.size();
    if (version.size > max_kept) version.bytes.reset();
    if (version.bytes) version.bytes->append(block);
  });
  version.tag = absl::StrFormat(R"("%x-%016x")", version.size, checksum);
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
  const auto asked_at = std::chrono::steady_clock::now();
  const std::optional<FileStamp> stamp = offload([&] { return stamp_of(folder_ + '/' + path); });
  if (!stamp) return nullptr;
  std::shared_ptr<const FileVersion> version = find(path);
  const auto is_current = [&] {
    return version && (version->read_at > asked_at ||
                       (version->stamp_is_reliable && version->stamp == *stamp));
  };
  if (is_current()) return version;

  Mutex& reading = join_readers(path);
  const absl::Cleanup leave = [&] { leave_readers(path); };
  const std::lock_guard lock(reading);
  version = find(path);
  if (is_current()) return version;
  version = load(path, version.get());
  if (version) store(path, version);
  return version;
}

// All but what needs the file to be read. Blocks.
std::optional<FileVersion> FileCache::locate(const std::string& path) const {
  FileVersion version{.read_at = std::chrono::steady_clock::now()};
  // The folder is resolved each time, since it may be a link that a release moves.
  std::error_code error;
  const fs::path root = fs::canonical(folder_, error) / "";
  if (error) return std::nullopt;
  version.real_path = fs::canonical(root.native() + path, error);
  if (error || !version.real_path.starts_with(root.native())) return std::nullopt;
  const std::optional<FileStamp> stamp = stamp_of(version.real_path);
  if (!stamp) return std::nullopt;
  version.stamp = *stamp;
  version.stamp_is_reliable = is_of_an_earlier_tick(*stamp);
  return version;
}

std::shared_ptr<const FileVersion> FileCache::load(const std::string& path,
                                                   const FileVersion* previous) const {
  std::optional<FileVersion> located = offload([&] { return locate(path); });
  if (!located) return nullptr;
  FileVersion& version = *located;
  read_content(version, max_bytes_ / 8);

  constexpr std::size_t kWorthCompressing = 1024;
  if (previous != nullptr && previous->tag == version.tag) {
    version.gzipped = previous->gzipped;
  } else if (may_gzip_ && version.bytes && version.bytes->size() >= kWorthCompressing &&
             is_compressible(media_type_of_file(path))) {
    version.gzipped = offload_past_deadline([&] { return fanout::internal::gzip(*version.bytes); });
  }
  return std::make_shared<const FileVersion>(std::move(version));
}

Mutex& FileCache::join_readers(const std::string& path) {
  const std::lock_guard lock(mutex_);
  ReadLock& read_lock = read_locks_[path];
  ++read_lock.users;
  return read_lock.mutex;
}

void FileCache::leave_readers(const std::string& path) {
  const std::lock_guard lock(mutex_);
  if (--read_locks_[path].users == 0) read_locks_.erase(path);
}

std::size_t FileCache::CachedFile::bytes() const {
  return sizeof(CachedFile) + sizeof(FileVersion) + (2 * path.size()) + version->real_path.size() +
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
  // Dropping a file that is being sent would free nothing, and the next request for it would make
  // a second copy. So it counts as used now.
  for (std::size_t left = entries_.size(); left > 0 && bytes_ > max_bytes_; --left) {
    const auto oldest = std::prev(entries_.end());
    if (oldest->version.use_count() > 1) {
      entries_.splice(entries_.begin(), entries_, oldest);
    } else {
      erase(oldest);
    }
  }
}

void FileCache::erase(std::list<CachedFile>::iterator entry) {
  bytes_ -= entry->bytes();
  by_path_.erase(entry->path);
  entries_.erase(entry);
}

}  // namespace fanout::web::internal
