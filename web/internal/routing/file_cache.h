#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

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
  std::string real_path{};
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
  // folder. Blocks.
  std::shared_ptr<const FileVersion> get(const std::string& path);

 private:
  struct Entry {
    std::string path;
    std::shared_ptr<const FileVersion> version;

    [[nodiscard]] std::size_t bytes() const;
  };

  [[nodiscard]] std::shared_ptr<const FileVersion> load(const std::string& path,
                                                        const FileVersion* previous) const;
  std::shared_ptr<const FileVersion> find(const std::string& path);
  void store(const std::string& path, std::shared_ptr<const FileVersion> version);
  void erase(std::list<Entry>::iterator entry);

  const std::string folder_;
  const std::size_t max_bytes_;
  const bool may_gzip_;

  // Those who ask for a file while it is being read wait for that, and do not read it too.
  std::array<std::mutex, 16> loading_;

  std::mutex mutex_;          // For the rest.
  std::list<Entry> entries_;  // The most recently used first.
  absl::flat_hash_map<std::string, std::list<Entry>::iterator> by_path_;
  std::size_t bytes_ = 0;
};

}  // namespace fanout::web::internal
