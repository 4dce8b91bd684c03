#include "tests/client/http2/frames.h"

namespace fanout::test {
namespace {

std::string varint(std::size_t number) {
  std::string bytes;
  for (; number >= 128; number >>= 7) bytes += static_cast<char>(number | 128);
  return bytes + static_cast<char>(number);
}

std::string hpack_string(const std::string& text) {
  return (text.size() < 127 ? varint(text.size()) : "\x7f" + varint(text.size() - 127)) + text;
}

Fields grpc_headers(const Fields& more) {
  Fields fields = {{":status", "200"}, {"content-type", "application/grpc"}};
  fields.insert(fields.end(), more.begin(), more.end());
  return fields;
}

}  // namespace

std::string big_endian(std::uint64_t number, int bytes) {
  std::string text;
  while (bytes-- > 0) text += static_cast<char>(number >> (8 * bytes));
  return text;
}

std::string frame(std::uint8_t type, std::uint8_t flags, int stream, const std::string& payload) {
  return big_endian(payload.size(), 3) + big_endian(type, 1) + big_endian(flags, 1) +
         big_endian(stream, 4) + payload;
}

std::string header_block(int stream, const Fields& fields, std::uint8_t flags) {
  std::string block;
  for (const auto& [name, value] : fields) block += '\0' + hpack_string(name) + hpack_string(value);
  std::string frames;
  for (std::size_t at = 0; at == 0 || at < block.size(); at += kFrameBytes) {
    const int end = at + kFrameBytes >= block.size() ? NGHTTP2_FLAG_END_HEADERS : 0;
    frames += frame(at == 0 ? NGHTTP2_HEADERS : NGHTTP2_CONTINUATION, (at == 0 ? flags : 0) | end,
                    stream, block.substr(at, kFrameBytes));
  }
  return frames;
}

std::string data(int stream, const std::string& bytes, std::uint8_t flags) {
  std::string frames;
  for (std::size_t at = 0; at == 0 || at < bytes.size(); at += kFrameBytes) {
    frames += frame(NGHTTP2_DATA, at + kFrameBytes >= bytes.size() ? flags : 0, stream,
                    bytes.substr(at, kFrameBytes));
  }
  return frames;
}

std::string padded_data(int stream, const std::string& bytes, std::uint8_t padding) {
  return frame(NGHTTP2_DATA, NGHTTP2_FLAG_PADDED, stream,
               big_endian(padding, 1) + bytes + std::string(padding, '\0'));
}

std::string rst_stream(int stream, std::uint32_t error) {
  return frame(NGHTTP2_RST_STREAM, 0, stream, big_endian(error, 4));
}

std::string goaway(int last_stream, std::uint32_t error, const std::string& detail) {
  return frame(NGHTTP2_GOAWAY, 0, 0, big_endian(last_stream, 4) + big_endian(error, 4) + detail);
}

std::string settings(const Settings& values) {
  std::string payload;
  for (const auto& [id, value] : values) payload += big_endian(id, 2) + big_endian(value, 4);
  return frame(NGHTTP2_SETTINGS, 0, 0, payload);
}

std::string window_update(int stream, std::uint32_t bytes) {
  return frame(NGHTTP2_WINDOW_UPDATE, 0, stream, big_endian(bytes, 4));
}

std::string prefixed(const std::string& bytes, std::uint8_t flag) {
  return big_endian(flag, 1) + big_endian(bytes.size(), 4) + bytes;
}

std::string serialized(const std::string& text) {
  return text.empty() ? "" : "\x0a" + varint(text.size()) + text;
}

std::string message(const std::string& text) { return prefixed(serialized(text)); }

std::string reply_headers(int stream, const Fields& more) {
  return header_block(stream, grpc_headers(more));
}

std::string reply_trailers(int stream, const Fields& fields) {
  return header_block(stream, fields, kEndStream);
}

std::string trailers_only(int stream, const Fields& fields) {
  return reply_trailers(stream, grpc_headers(fields));
}

std::string reply(int stream, const std::string& text) {
  return reply_headers(stream) + data(stream, message(text)) + reply_trailers(stream);
}

}  // namespace fanout::test
