#include "fanout/web/internal/routing/static_files.h"

#include <absl/cleanup/cleanup.h>
#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "fanout/base/ascii.h"
#include "fanout/loop/event.h"
#include "fanout/loop/file.h"
#include "fanout/loop/loop.h"
#include "fanout/loop/offload.h"
#include "fanout/loop/scope.h"
#include "fanout/web/http_error.h"
#include "fanout/web/internal/page/content_coding.h"
#include "fanout/web/internal/routing/file_cache.h"
#include "fanout/web/internal/routing/media_type.h"

namespace fanout::web::internal {
namespace {

// A larger file is written in pieces, so that a slow reader does not hold a copy of all of it.
constexpr std::size_t kBlockBytes = std::size_t{256} << 10;

constexpr Duration kDiskTimeout = std::chrono::seconds(30);

// Rules out ".." and ".git" alike, an absolute path, and a name that the system would cut short.
bool is_plain(std::string_view path) {
  if (path.find('\0') != std::string_view::npos) return false;
  while (!path.empty()) {
    const std::string_view name = ascii::take_until(path, '/');
    if (name.empty() || (name.starts_with('.') && name != ".well-known")) return false;
  }
  return true;
}

// A look at the disk that has not begun, so that its answer will hold for any request that joins
// it.
struct SharedLookup {
  Event ended;
  std::optional<std::shared_ptr<const FileVersion>> answer;  // Nothing if it failed.
};

// The trip to a worker thread costs as much as the rest of a response, so the requests for one file
// that a loop starts in the same turn make it together.
std::shared_ptr<const FileVersion> look_up(FileCache& cache, const std::string& path) {
  using Key = std::pair<const FileCache*, std::string>;
  thread_local absl::flat_hash_map<Key, std::shared_ptr<SharedLookup>> joinable;
  const auto ask_worker = [&] { return offload([&] { return cache.get(path); }); };

  const Key key(&cache, path);
  if (const auto found = joinable.find(key); found != joinable.end()) {
    const std::shared_ptr<SharedLookup> lookup = found->second;
    lookup->ended.wait();
    // The first request may have been cancelled, which is no reason to fail this one.
    return lookup->answer ? *lookup->answer : ask_worker();
  }
  const auto lookup = std::make_shared<SharedLookup>();
  const absl::Cleanup wake_the_others = [&] { lookup->ended.set(); };
  {
    joinable.emplace(key, lookup);
    const absl::Cleanup close = [&] { joinable.erase(key); };
    yield();
  }
  return lookup->answer.emplace(ask_worker());
}

bool client_has(const FileVersion& file, const Request& request) {
  const std::string_view tags = request.header("If-None-Match");
  return tags == "*" || tags.find(file.tag) != std::string_view::npos;
}

void send_from_memory(std::string_view bytes, std::string_view type, Page& page) {
  do {
    page.body(type, bytes.substr(0, kBlockBytes));
    bytes.remove_prefix(std::min(bytes.size(), kBlockBytes));
  } while (!bytes.empty());
}

// A download takes as long as its client needs, which may be far past the request's deadline. So
// each step on the disk has a time limit of its own. Writing to the page notices a cancellation.
template <class Step>
auto offload_past_deadline(Step step) {
  const Scope own_limit({.timeout = kDiskTimeout, .shield = true});
  return offload(step);
}

void send_from_disk(const FileVersion& version, std::string_view type, Page& page) {
  File file = offload_past_deadline([&] { return File::open(version.real_path); });
  std::string buffer(kBlockBytes, '\0');
  std::string_view block;
  do {
    block = offload_past_deadline([&] { return file.read(buffer); });
    page.body(type, block);
  } while (!block.empty());
  // What was sent may be a mixture of two versions, so the response must not look complete.
  if (offload_past_deadline([&] { return stamp_of(version.real_path); }) != version.stamp) {
    throw std::runtime_error(version.real_path + " changed while it was being sent");
  }
}

}  // namespace

StaticFiles::StaticFiles(const std::string& folder, const FileOptions& options, bool may_gzip)
    : cache_control_(options.cache_control) {
  std::error_code error;
  if (!std::filesystem::is_directory(folder, error)) {
    throw std::invalid_argument(folder + " is not a folder");
  }
  cache_ = std::make_shared<FileCache>(std::filesystem::absolute(folder), options.max_cache_bytes,
                                       may_gzip);
}

void StaticFiles::operator()(const Request& request, Page& page) const {
  std::string path = request.param("path");
  const bool names_a_folder = path.empty() || path.ends_with('/');
  if (names_a_folder) path += "index.html";
  if (!is_plain(path)) throw HttpError(404);

  const std::shared_ptr<const FileVersion> file = look_up(*cache_, path);
  if (!file) {
    if (names_a_folder || !look_up(*cache_, path + "/index.html")) throw HttpError(404);
    return redirect_to_folder(request, page);
  }

  // The tag is weak because the compressed and the plain response share it.
  page.header("ETag", "W/" + file->tag);
  if (!cache_control_.empty()) page.header("Cache-Control", cache_control_);
  if (client_has(*file, request)) {
    if (!file->gzipped.empty()) page.add_header("Vary", "Accept-Encoding");
    return page.status(304);
  }
  const std::string_view type = media_type_of_file(path);
  if (!file->gzipped.empty() && accepts_gzip(request.header("Accept-Encoding"))) {
    page.add_header("Vary", "Accept-Encoding");
    page.header("Content-Encoding", "gzip");
    send_from_memory(file->gzipped, type, page);
  } else if (file->bytes) {
    send_from_memory(*file->bytes, type, page);
  } else {
    send_from_disk(*file, type, page);
  }
}

bool has_index(const std::string& folder) { return stamp_of(folder + "/index.html").has_value(); }

void redirect_to_folder(const Request& request, Page& page) {
  std::string location(request.path());
  location += '/';
  location.append(request.target(), request.path().size());  // The query.
  page.redirect(location, 301);
}

}  // namespace fanout::web::internal
