#pragma once

#include <nghttp2/nghttp2.h>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

// The bytes of HTTP/2 frames and gRPC messages. Nothing here keeps state or checks what it is
// given.
namespace fanout::test {

using Fields = std::vector<std::pair<std::string, std::string>>;
using Settings = std::vector<std::pair<nghttp2_settings_id, std::uint32_t>>;

inline constexpr std::uint8_t kEndStream = NGHTTP2_FLAG_END_STREAM;
inline constexpr std::size_t kFrameBytes = 16384;  // What every client must accept.

std::string big_endian(std::uint64_t number, int bytes);

std::string frame(std::uint8_t type, std::uint8_t flags, int stream, const std::string& payload);

// These two take as many frames as they need.
std::string header_block(int stream, const Fields& fields, std::uint8_t flags = 0);
std::string data(int stream, const std::string& bytes, std::uint8_t flags = 0);

std::string padded_data(int stream, const std::string& bytes, std::uint8_t padding);
std::string rst_stream(int stream, std::uint32_t error);
std::string goaway(int last_stream, std::uint32_t error = 0, const std::string& detail = "");
std::string settings(const Settings& values);
std::string window_update(int stream, std::uint32_t bytes);

// `bytes` behind gRPC's prefix.
std::string prefixed(const std::string& bytes, std::uint8_t flag = 0);

// A message whose first field is `text`, without and with the prefix.
std::string serialized(const std::string& text);
std::string message(const std::string& text);

// The parts of a reply as a good server sends them, and the whole.
std::string reply_headers(int stream, const Fields& more = {});
std::string reply_trailers(int stream, const Fields& fields = {{"grpc-status", "0"}});
std::string trailers_only(int stream, const Fields& fields);
std::string reply(int stream, const std::string& text);

}  // namespace fanout::test
