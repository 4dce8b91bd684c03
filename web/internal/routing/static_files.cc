#include "fanout/web/internal/routing/static_files.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <utility>

#include "fanout/base/ascii.h"
#include "fanout/web/http_error.h"

namespace fanout::web::internal {
namespace {

namespace fs = std::filesystem;

std::string_view content_type(const fs::path& file) {
  constexpr std::pair<std::string_view, std::string_view> kTypes[] = {
      {".avif", "image/avif"},       {".css", "text/css"},         {".csv", "text/csv"},
      {".gif", "image/gif"},         {".html", "text/html"},       {".ico", "image/x-icon"},
      {".jpeg", "image/jpeg"},       {".jpg", "image/jpeg"},       {".js", "text/javascript"},
      {".json", "application/json"}, {".map", "application/json"}, {".mjs", "text/javascript"},
      {".mp4", "video/mp4"},         {".pdf", "application/pdf"},  {".png", "image/png"},
      {".svg", "image/svg+xml"},     {".txt", "text/plain"},       {".wasm", "application/wasm"},
      {".webp", "image/webp"},       {".woff2", "font/woff2"},     {".xml", "application/xml"}};
  const std::string extension = file.extension();
  for (const auto& [known, type] : kTypes) {
    if (ascii::equal_ignoring_case(extension, known)) return type;
  }
  return "application/octet-stream";
}

// Rules out ".." and ".git" alike, an absolute path, and a name that the system would cut short.
bool is_plain(std::string_view path) {
  if (path.find('\0') != std::string_view::npos) return false;
  while (!path.empty()) {
    const std::string_view name = ascii::take_until(path, '/');
    if (name.empty() || (name.starts_with('.') && name != ".well-known")) return false;
  }
  return true;
}

}  // namespace

StaticFiles::StaticFiles(const std::string& folder) {
  std::error_code error;
  if (!fs::is_directory(folder, error)) throw std::invalid_argument(folder + " is not a folder");
  root_ = fs::canonical(folder) / "";
}

void StaticFiles::serve(std::string path, const Request& request, Page& page) const {
  if (path.empty() || path.ends_with('/')) path += "index.html";
  if (!is_plain(path)) throw HttpError(404);
  std::error_code error;
  const fs::path file = fs::canonical(root_ + path, error);
  if (!file.native().starts_with(root_) || !fs::is_regular_file(file, error)) throw HttpError(404);
  std::ifstream stream(file, std::ios::binary);
  if (!stream) throw std::system_error(errno, std::generic_category(), file);

  std::uintmax_t left = fs::file_size(file);
  const std::string tag = '"' + std::to_string(left) + '.' +
                          std::to_string(fs::last_write_time(file).time_since_epoch().count()) +
                          '"';
  page.header("ETag", "W/" + tag);
  if (request.header("If-None-Match").find(tag) != std::string_view::npos) return page.status(304);

  std::string block;
  do {
    block.resize(std::min<std::uintmax_t>(left, 64 << 10));
    if (!stream.read(block.data(), std::ssize(block))) {
      throw std::runtime_error("cannot read all of " + file.native());
    }
    page.body(content_type(path), block);
    left -= block.size();
  } while (left > 0);
}

}  // namespace fanout::web::internal
