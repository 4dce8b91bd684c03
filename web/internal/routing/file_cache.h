#pragma once

#include <absl/container/flat_hash_map.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "fanout/loop/semaphore.h"

namespace fanout::web::internal {

// Changes whenever a file is written or replaced. Unlike the time of modification, the time of the
// last change to the inode cannot be set back.
struct FileStamp {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::uint64_t size = 0;
  std::int64_t changed_ns = 0;

  bool operator==(const FileStamp&) const = default;
};

// Nothing unless `path` leads to a regular file. Blocks.
std::optional<FileStamp> stamp_of(const std::string& path);

// What a file held when it was read.
struct FileVersion {
  FileStamp stamp{};
  // False if it was read so soon after a write that a second write could have the same stamp.
  bool stamp_is_reliable = false;
  std::chrono::steady_clock::time_point read_at{};  // When the reading began.
  std::string real_path{};
  std::uint64_t size = 0;
  std::string tag{};                   // From its content, with quotes: for an ETag.
  std::optional<std::string> bytes{};  // Nothing if it is too large to keep.
  std::string gzipped{};               // Empty unless it is kept, and is worth compressing.
};

// The files of a folder that were asked for most recently, each read and compressed once.
// Thread-safe.
class FileCache {
 public:
  FileCache(std::string folder, std::size_t max_bytes, bool may_gzip);

  // The file as it is now. Null if `path`, which is relative, leads to no regular file inside the
  // folder. Suspends while worker threads look at the disk.
  std::shared_ptr<const FileVersion> get(const std::string& path);

 private:
  struct CachedFile {
    std::string path;
    std::shared_ptr<const FileVersion> version;

    [[nodiscard]] std::size_t bytes() const;
  };

  // Held by whoever reads a file. Others who ask for it wait, as coroutines and not on a worker.
  struct ReadLock {
    Mutex mutex;
    std::size_t users = 0;
  };

  [[nodiscard]] std::optional<FileVersion> locate(const std::string& path) const;
  [[nodiscard]] std::shared_ptr<const FileVersion> load(const std::string& path,
                                                        const FileVersion* previous) const;
  Mutex& join_readers(const std::string& path);
  void leave_readers(const std::string& path);
  std::shared_ptr<const FileVersion> find(const std::string& path);
  void store(const std::string& path, std::shared_ptr<const FileVersion> version);
  void erase(std::list<CachedFile>::iterator entry);

  const std::string folder_;
  const std::size_t max_bytes_;
  const bool may_gzip_;

  std::mutex mutex_;               // For the rest.
  std::list<CachedFile> entries_;  // The most recently used first.
  absl::flat_hash_map<std::string, std::list<CachedFile>::iterator> by_path_;
  std::size_t bytes_ = 0;
  std::map<std::string, ReadLock> read_locks_;
};

}  // namespace fanout::web::internal
