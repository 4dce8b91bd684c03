#pragma once

#include <string_view>
#include <utility>

#include "fanout/base/ascii.h"

namespace fanout::web::internal {

// "text/html" of "text/html; charset=utf-8".
inline std::string_view media_type(std::string_view content_type) {
  return ascii::trim(ascii::take_until(content_type, ';'));
}

// By the extension of its name.
inline std::string_view media_type_of_file(std::string_view path) {
  static constexpr std::pair<std::string_view, std::string_view> kTypes[] = {
      {"css", "text/css"},
      {"js", "text/javascript"},
      {"html", "text/html"},
      {"aac", "audio/aac"},
      {"apng", "image/apng"},
      {"atom", "application/atom+xml"},
      {"avif", "image/avif"},
      {"bmp", "image/bmp"},
      {"cjs", "text/javascript"},
      {"csv", "text/csv"},
      {"eot", "application/vnd.ms-fontobject"},
      {"epub", "application/epub+zip"},
      {"flac", "audio/flac"},
      {"gif", "image/gif"},
      {"glb", "model/gltf-binary"},
      {"gltf", "model/gltf+json"},
      {"gz", "application/gzip"},
      {"heic", "image/heic"},
      {"htm", "text/html"},
      {"ico", "image/x-icon"},
      {"ics", "text/calendar"},
      {"jpeg", "image/jpeg"},
      {"jpg", "image/jpeg"},
      {"json", "application/json"},
      {"jsonld", "application/ld+json"},
      {"jxl", "image/jxl"},
      {"m3u8", "application/vnd.apple.mpegurl"},
      {"m4a", "audio/mp4"},
      {"m4v", "video/mp4"},
      {"map", "application/json"},
      {"md", "text/markdown"},
      {"mjs", "text/javascript"},
      {"mov", "video/quicktime"},
      {"mp3", "audio/mpeg"},
      {"mp4", "video/mp4"},
      {"mpd", "application/dash+xml"},
      {"mpeg", "video/mpeg"},
      {"oga", "audio/ogg"},
      {"ogg", "audio/ogg"},
      {"ogv", "video/ogg"},
      {"opus", "audio/ogg"},
      {"otf", "font/otf"},
      {"pdf", "application/pdf"},
      {"png", "image/png"},
      {"rss", "application/rss+xml"},
      {"svg", "image/svg+xml"},
      {"tar", "application/x-tar"},
      {"tif", "image/tiff"},
      {"tiff", "image/tiff"},
      {"ttc", "font/collection"},
      {"ttf", "font/ttf"},
      {"txt", "text/plain"},
      {"vtt", "text/vtt"},
      {"wasm", "application/wasm"},
      {"wav", "audio/wav"},
      {"weba", "audio/webm"},
      {"webm", "video/webm"},
      {"webmanifest", "application/manifest+json"},
      {"webp", "image/webp"},
      {"woff", "font/woff"},
      {"woff2", "font/woff2"},
      {"xhtml", "application/xhtml+xml"},
      {"xml", "application/xml"},
      {"yaml", "application/yaml"},
      {"yml", "application/yaml"},
      {"zip", "application/zip"}};
  const std::size_t dot = path.rfind('.');
  const std::string_view extension = dot == std::string_view::npos ? "" : path.substr(dot + 1);
  for (const auto& [known, type] : kTypes) {
    if (ascii::equal_ignoring_case(extension, known)) return type;
  }
  return "application/octet-stream";
}

}  // namespace fanout::web::internal
