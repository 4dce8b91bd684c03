#include "fanout/web/internal/routing/static_files.h"

#include <absl/cleanup/cleanup.h>
#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "fanout/base/ascii.h"
#include "fanout/loop/event.h"
#include "fanout/loop/loop.h"
#include "fanout/web/http_error.h"
#include "fanout/web/internal/media_type.h"
#include "fanout/web/internal/page/content_coding.h"
#include "fanout/web/internal/page/parts.h"
#include "fanout/web/internal/routing/conditions.h"
#include "fanout/web/internal/routing/file_cache.h"
#include "fanout/web/internal/routing/file_reader.h"

namespace fanout::web::internal {
namespace {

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
  fanout::Event ended;
  std::optional<std::shared_ptr<const FileVersion>> answer;  // Nothing if it failed.
};

// The trip to a worker thread costs as much as the rest of a response, so the requests for one file
// that a loop starts in the same turn make it together.
std::shared_ptr<const FileVersion> look_up(FileCache& cache, const std::string& path) {
  using Key = std::pair<const FileCache*, std::string>;
  thread_local absl::flat_hash_map<Key, std::shared_ptr<SharedLookup>> joinable;

  const Key key(&cache, path);
  if (const auto found = joinable.find(key); found != joinable.end()) {
    const std::shared_ptr<SharedLookup> lookup = found->second;
    lookup->ended.wait();
    // The first request may have been cancelled, which is no reason to fail this one.
    return lookup->answer ? *lookup->answer : cache.get(path);
  }
  const auto lookup = std::make_shared<SharedLookup>();
  const absl::Cleanup wake_the_others = [&] { lookup->ended.set(); };
  {
    joinable.emplace(key, lookup);
    const absl::Cleanup close = [&] { joinable.erase(key); };
    yield();
  }
  return lookup->answer.emplace(cache.get(path));
}

// It is written in pieces, so that a slow reader does not hold a copy of all of it.
void send_from_memory(std::string_view bytes, std::string_view type, Page& page) {
  do {
    page.body(type, bytes.substr(0, FileReader::kBlockBytes));
    bytes.remove_prefix(std::min(bytes.size(), FileReader::kBlockBytes));
  } while (!bytes.empty());
}

void send_from_disk(const FileVersion& file, ByteRange range, std::string_view type, Page& page) {
  FileReader reader(file.real_path, range.start, range.size);
  do {
    const std::string_view block = reader.next_block();
    // What was read may be a mixture of two versions, and then the response must not look complete.
    if (reader.is_at_end() && !reader.stamp().has_content_of(file.stamp)) {
      throw std::runtime_error(file.real_path + " changed while it was being sent");
    }
    page.body(type, block);
  } while (!reader.is_at_end());
}

void send_plain(const Request& request, const FileVersion& file, std::optional<ByteRange> range,
                std::string_view type, Page& page) {
  page.header("Accept-Ranges", "bytes");
  if (range && range->size == 0) {
    page.header("Content-Range", absl::StrCat("bytes */", file.size));
    throw HttpError(416);
  }
  if (range) {
    page.status(206);
    page.header("Content-Range", absl::StrCat("bytes ", range->start, "-",
                                              range->start + range->size - 1, "/", file.size));
  }
  const ByteRange sent = range.value_or(ByteRange{0, file.size});
  Parts::set_length(page, sent.size);
  if (request.method() == "HEAD") return page.body(type, "");
  if (!file.bytes) return send_from_disk(file, sent, type, page);
  send_from_memory(std::string_view(*file.bytes).substr(sent.start, sent.size), type, page);
}

void send_gzipped(const FileVersion& file, std::string_view type, Page& page) {
  // The page compresses what is too large to keep, as it goes.
  if (!file.bytes) return send_from_disk(file, {0, file.size}, type, page);
  page.header("Content-Encoding", "gzip");
  Parts::set_length(page, file.gzipped.size());
  send_from_memory(file.gzipped, type, page);
}

}  // namespace

StaticFiles::StaticFiles(const std::string& folder, const FileOptions& options, bool may_gzip)
    : cache_control_(options.cache_control), may_gzip_(may_gzip) {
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

  const std::string_view type = media_type_of_file(path);
  const std::optional<ByteRange> range = range_of(request, file->tag, file->size);
  const bool has_gzip = file->bytes ? !file->gzipped.empty() : may_gzip_ && is_compressible(type);
  // Ranges count plain bytes.
  const bool sends_gzip =
      has_gzip && !range && (file->bytes ? accepts_gzip(request) : may_compress(request));
  // A strong tag promises the same bytes, which two compressors need not give.
  const std::string etag = sends_gzip && !file->tag.empty() ? "W/" + file->tag : file->tag;

  if (has_gzip) page.add_header("Vary", "Accept-Encoding");
  if (!meets_if_match(request, etag)) {
    if (!etag.empty()) throw HttpError(412);
    page.header("Retry-After", "1");
    throw HttpError(503, "If-Match cannot be judged until the file's checksum is known");
  }
  if (!etag.empty()) page.header("ETag", etag);
  if (!cache_control_.empty()) page.header("Cache-Control", cache_control_);
  if (client_has(request, etag)) return page.status(304);
  if (sends_gzip) return send_gzipped(*file, type, page);
  send_plain(request, *file, range, type, page);
}

bool has_index(const std::string& folder) { return stamp_of(folder + "/index.html").has_value(); }

void redirect_to_folder(const Request& request, Page& page) {
  std::string location(request.path());
  location += '/';
  location.append(request.target(), request.path().size());  // The query.
  page.redirect(location, 301);
}

}  // namespace fanout::web::internal
