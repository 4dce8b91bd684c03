#include "tests/web/server/http2_client.h"

#include <stdexcept>

#include "fanout/net/http2/frame.h"

namespace fanout::test {
namespace {

using internal::FrameHeader;

constexpr std::size_t kLargestFrame = 1 << 14;

std::uint32_t number_in(std::string_view bytes) {
  std::uint32_t value = 0;
  for (const unsigned char byte : bytes.substr(0, 4)) value = (value << 8) | byte;
  return value;
}

}  // namespace

Http2Client::Http2Client(int port, std::uint32_t window)
    : wire_(port),
      deflater_(nullptr, nghttp2_hd_deflate_del),
      inflater_(nullptr, nghttp2_hd_inflate_del) {
  nghttp2_hd_deflater* deflater = nullptr;
  nghttp2_hd_deflate_new(&deflater, 4096);
  deflater_.reset(deflater);
  nghttp2_hd_inflater* inflater = nullptr;
  nghttp2_hd_inflate_new(&inflater);
  inflater_.reset(inflater);
  const std::string setting =
      number(NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE).substr(2) + number(window);
  send(NGHTTP2_CLIENT_MAGIC + frame(NGHTTP2_SETTINGS, 0, 0, setting) +
       frame(NGHTTP2_WINDOW_UPDATE, 0, 0, number(1 << 30)));
}

std::string Http2Client::frame(int type, int flags, std::int32_t id, std::string_view payload) {
  const auto header = FrameHeader{payload.size(), static_cast<std::uint8_t>(type),
                                  static_cast<std::uint8_t>(flags), id}
                          .bytes();
  return std::string(header.begin(), header.end()).append(payload);
}

std::string Http2Client::number(std::uint32_t value) {
  std::string bytes;
  for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(value >> shift);
  return bytes;
}

std::string Http2Client::head(const std::string& method, const std::string& path,
                              const Fields& fields, bool last) {
  Fields all = {
      {":method", method}, {":scheme", "http"}, {":authority", "localhost"}, {":path", path}};
  all.insert(all.end(), fields.begin(), fields.end());
  std::vector<nghttp2_nv> list;
  for (auto& [name, value] : all) {
    list.push_back({reinterpret_cast<std::uint8_t*>(name.data()),
                    reinterpret_cast<std::uint8_t*>(value.data()), name.size(), value.size(),
                    NGHTTP2_NV_FLAG_NONE});
  }
  std::string block(nghttp2_hd_deflate_bound(deflater_.get(), list.data(), list.size()), '\0');
  block.resize(nghttp2_hd_deflate_hd(deflater_.get(), reinterpret_cast<std::uint8_t*>(block.data()),
                                     block.size(), list.data(), list.size()));
  std::string frames;
  const FrameHeader like{.flags = static_cast<std::uint8_t>(last ? NGHTTP2_FLAG_END_STREAM : 0),
                         .stream_id = last_id_ += 2};
  append_header_frames(block, like, kLargestFrame, frames);
  return frames;
}

std::int32_t Http2Client::get(const std::string& path, const Fields& fields) {
  send(head("GET", path, fields, /*last=*/true));
  return last_id_;
}

std::int32_t Http2Client::begin_post(const std::string& path, const Fields& fields) {
  send(head("POST", path, fields, /*last=*/false));
  return last_id_;
}

void Http2Client::send_data(std::int32_t id, std::string_view bytes, bool last) const {
  std::string frames;
  for (; bytes.size() > kLargestFrame; bytes.remove_prefix(kLargestFrame)) {
    frames += frame(NGHTTP2_DATA, 0, id, bytes.substr(0, kLargestFrame));
  }
  send(frames + frame(NGHTTP2_DATA, last ? NGHTTP2_FLAG_END_STREAM : 0, id, bytes));
}

bool Http2Client::read_until(const std::function<bool()>& condition) {
  while (!condition()) {
    if (!read_frame()) return false;
  }
  return true;
}

const StreamReply& Http2Client::read_reply(std::int32_t id) {
  const StreamReply& reply = replies[id];
  read_until([&] { return reply.complete || reply.reset; });
  return reply;
}

const StreamReply& Http2Client::read_text(std::int32_t id, std::string_view text) {
  const StreamReply& reply = replies[id];
  if (!read_until([&] { return reply.body.find(text) != std::string::npos; })) {
    throw std::runtime_error("the connection ended after: " + reply.body);
  }
  return reply;
}

bool Http2Client::read_frame() {
  const std::string bytes = wire_.read_raw(FrameHeader::kBytes);
  if (bytes.size() < FrameHeader::kBytes) return false;
  const FrameHeader header = FrameHeader::parse(bytes);
  const std::string payload = wire_.read_raw(header.length);
  if (payload.size() < header.length) return false;
  StreamReply& reply = replies[header.stream_id];
  switch (header.type) {
    case NGHTTP2_HEADERS:
    case NGHTTP2_CONTINUATION:
      block_ += payload;
      if (header.has(NGHTTP2_FLAG_END_HEADERS)) read_block(reply, std::exchange(block_, {}));
      reply.complete |= header.has(NGHTTP2_FLAG_END_STREAM);
      break;
    case NGHTTP2_DATA:
      reply.body += payload;
      reply.complete |= header.has(NGHTTP2_FLAG_END_STREAM);
      break;
    case NGHTTP2_RST_STREAM:
      reply.reset = number_in(payload);
      break;
    case NGHTTP2_WINDOW_UPDATE:
      reply.window_given += number_in(payload);
      break;
    case NGHTTP2_GOAWAY:
      goaways.push_back(
          {static_cast<std::int32_t>(number_in(payload)), number_in(payload.substr(4))});
      break;
    case NGHTTP2_PING:
      if (answers_pings && header.flags == 0)
        send(frame(NGHTTP2_PING, NGHTTP2_FLAG_ACK, 0, payload));
      break;
    default:
      if (header.flags == 0) send(frame(NGHTTP2_SETTINGS, NGHTTP2_FLAG_ACK, 0));
  }
  return true;
}

void Http2Client::read_block(StreamReply& reply, std::string_view block) {
  int status = 0;
  web::Headers headers;
  for (int flags = 0; (flags & NGHTTP2_HD_INFLATE_FINAL) == 0;) {
    nghttp2_nv field{};
    const ssize_t used = nghttp2_hd_inflate_hd2(inflater_.get(), &field, &flags,
                                                reinterpret_cast<const std::uint8_t*>(block.data()),
                                                block.size(), 1);
    if (used < 0) throw std::runtime_error("the server's HPACK is malformed");
    block.remove_prefix(used);
    if ((flags & NGHTTP2_HD_INFLATE_EMIT) == 0) continue;
    const std::string name(field.name, field.name + field.namelen);
    const std::string value(field.value, field.value + field.valuelen);
    if (name == ":status") {
      status = std::stoi(value);
    } else {
      headers.add(name, value);
    }
  }
  nghttp2_hd_inflate_end_headers(inflater_.get());
  if (status == 0) {
    reply.trailers = headers;
  } else if (status < 200) {
    reply.interim.emplace_back(status, headers);
  } else {
    reply.status = status;
    reply.headers = headers;
  }
}

}  // namespace fanout::test
