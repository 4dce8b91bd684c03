#include "tests/client/http2/peer.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>
#include <system_error>

#include "fanout/loop/offload.h"

namespace fanout::test {
namespace {

constexpr std::size_t kFrameHeaderBytes = 9;
constexpr std::uint32_t kWideWindow = 1 << 30;

int checked(int result) {
  if (result < 0) throw std::system_error(errno, std::system_category(), "the peer's socket");
  return result;
}

bool is_ready(int socket, short event, int milliseconds) {
  pollfd entry{socket, event, 0};
  int ready = 0;
  while ((ready = poll(&entry, 1, milliseconds)) < 0 && errno == EINTR) {
  }
  return ready > 0;
}

void await(int socket, short event, const std::string& what) {
  if (!offload([&] { return is_ready(socket, event, 30'000); })) {
    throw std::runtime_error("the peer waited in vain for " + what);
  }
}

std::uint32_t number_in(std::string_view bytes) {
  std::uint32_t number = 0;
  for (const unsigned char byte : bytes) number = (number << 8) | byte;
  return number;
}

// `get` is getsockname or getpeername. Zero if the socket has no port.
int port_of(int socket, decltype(getsockname) get) {
  sockaddr_in address{};
  socklen_t size = sizeof(address);
  get(socket, reinterpret_cast<sockaddr*>(&address), &size);
  return address.sin_family == AF_INET ? ntohs(address.sin_port) : 0;
}

std::string bind_to_loopback(int socket) {
  const int on = 1;
  checked(setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)));
  const sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  checked(bind(socket, reinterpret_cast<const sockaddr*>(&address), sizeof(address)));
  return "ipv4:127.0.0.1:" + std::to_string(port_of(socket, getsockname));
}

// Given no name, Linux chooses an abstract one that is free.
std::string bind_to_abstract_name(int socket) {
  sockaddr_un address{AF_UNIX, {}};
  socklen_t size = sizeof(address);
  checked(bind(socket, reinterpret_cast<sockaddr*>(&address), sizeof(sa_family_t)));
  checked(getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size));
  return std::string("unix-abstract:") + &address.sun_path[1];
}

nghttp2_hd_inflater* new_inflater() {
  nghttp2_hd_inflater* inflater = nullptr;
  if (nghttp2_hd_inflate_new(&inflater) != 0) throw std::bad_alloc();
  return inflater;
}

}  // namespace

std::string Request::field(std::string_view name) const {
  const auto found = std::ranges::find(fields, name, &Fields::value_type::first);
  return found == fields.end() ? "(none)" : found->second;
}

PeerConnection::PeerConnection(int socket)
    : socket_(socket), inflater_(new_inflater(), nghttp2_hd_inflate_del) {}

void PeerConnection::send(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent >= 0) {
      bytes.remove_prefix(sent);
    } else if (errno == EAGAIN) {
      await(socket_, POLLOUT, "the client to read");
    } else {
      return;
    }
  }
}

void PeerConnection::close() {
  if (socket_ >= 0) ::close(std::exchange(socket_, -1));
}

void PeerConnection::set_table_size(std::uint32_t bytes) {
  nghttp2_hd_inflate_change_table_size(inflater_.get(), bytes);
  send(settings({{NGHTTP2_SETTINGS_HEADER_TABLE_SIZE, bytes}}));
}

std::string PeerConnection::take_bytes(std::string_view end) {
  for (receive_bytes(); unparsed_.find(end) == std::string::npos; receive_bytes()) {
    if (ended_) throw std::runtime_error("the client closed the connection within a request");
    await(socket_, POLLIN, "a request");
  }
  std::string bytes = unparsed_.substr(0, unparsed_.find(end) + end.size());
  unparsed_.erase(0, bytes.size());
  return bytes;
}

Frame PeerConnection::take(std::uint8_t type, int stream) {
  const std::string what = "a frame of type " + std::to_string(type);
  while (true) {
    receive();
    const auto found = std::ranges::find_if(frames_, [&](const Frame& frame) {
      return frame.type == type && (stream == 0 || frame.stream == stream);
    });
    if (found != frames_.end()) {
      Frame frame = std::move(*found);
      frames_.erase(found);
      return frame;
    }
    if (ended_) throw std::runtime_error("the client closed the connection before " + what);
    await(socket_, POLLIN, what);
  }
}

Request PeerConnection::request() {
  Frame frame = take(NGHTTP2_HEADERS);
  Request request{frame.stream, frame.fields, ""};
  while ((frame.flags & kEndStream) == 0) {
    frame = take(NGHTTP2_DATA, request.stream);
    request.body += frame.payload;
  }
  return request;
}

std::string PeerConnection::echo() {
  const auto [stream, fields, body] = request();
  send(reply_headers(stream) + data(stream, body) + reply_trailers(stream));
  return body;
}

int PeerConnection::count(std::uint8_t type) {
  receive();
  return static_cast<int>(std::ranges::count(frames_, type, &Frame::type));
}

bool PeerConnection::closed_by_client() {
  receive();
  return ended_;
}

std::int64_t PeerConnection::granted(int stream) {
  const std::int64_t initial = setting(NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE);
  return initial + window_updates_[stream];
}

std::int64_t PeerConnection::setting(nghttp2_settings_id id) {
  receive();
  return settings_[id];
}

std::size_t PeerConnection::bytes_received() {
  receive();
  return received_;
}

int PeerConnection::client_socket() const {
  for (int socket = 0; socket < FD_SETSIZE; ++socket) {
    if (port_of(socket, getsockname) == port_of(socket_, getpeername)) return socket;
  }
  throw std::runtime_error("the client's socket is not in this process");
}

void PeerConnection::receive_bytes() {
  std::array<char, kFrameBytes> buffer{};
  ssize_t size = 0;
  while ((size = recv(socket_, buffer.data(), buffer.size(), 0)) > 0) {
    unparsed_.append(buffer.data(), size);
    received_ += size;
  }
  ended_ = size == 0 || errno != EAGAIN;
}

void PeerConnection::receive() {
  receive_bytes();
  if (unparsed_.size() < preface_left_) return;
  unparsed_.erase(0, std::exchange(preface_left_, 0));
  parse_frames();
}

void PeerConnection::parse_frames() {
  std::string_view rest = unparsed_;
  while (rest.size() >= kFrameHeaderBytes) {
    const std::size_t size = number_in(rest.substr(0, 3));
    if (rest.size() < kFrameHeaderBytes + size) break;
    note({static_cast<std::uint8_t>(rest[3]),
          static_cast<std::uint8_t>(rest[4]),
          static_cast<int>(number_in(rest.substr(5, 4))),
          std::string(rest.substr(kFrameHeaderBytes, size)),
          {}});
    rest.remove_prefix(kFrameHeaderBytes + size);
  }
  unparsed_.erase(0, unparsed_.size() - rest.size());
}

void PeerConnection::note(Frame frame) {
  std::string_view payload = frame.payload;
  if (frame.type == NGHTTP2_HEADERS || frame.type == NGHTTP2_CONTINUATION) {
    if (frame.type == NGHTTP2_HEADERS)
      header_block_ = {frame.type, frame.flags, frame.stream, "", {}};
    header_block_.payload += payload;
    if ((frame.flags & NGHTTP2_FLAG_END_HEADERS) == 0) return;
    header_block_.fields = inflate(header_block_.payload);
    frames_.push_back(header_block_);
  } else if (frame.type == NGHTTP2_WINDOW_UPDATE) {
    window_updates_[frame.stream] += number_in(payload);
  } else if (frame.type == NGHTTP2_SETTINGS && frame.flags != NGHTTP2_FLAG_ACK) {
    for (; !payload.empty(); payload.remove_prefix(6)) {
      settings_[number_in(payload.substr(0, 2))] = number_in(payload.substr(2, 4));
    }
    send(test::frame(NGHTTP2_SETTINGS, NGHTTP2_FLAG_ACK, 0, ""));
  } else {
    frames_.push_back(std::move(frame));
  }
}

Fields PeerConnection::inflate(std::string_view block) {
  Fields fields;
  for (int flags = 0; (flags & NGHTTP2_HD_INFLATE_FINAL) == 0;) {
    nghttp2_nv field{};
    const ssize_t used = nghttp2_hd_inflate_hd2(inflater_.get(), &field, &flags,
                                                reinterpret_cast<const std::uint8_t*>(block.data()),
                                                block.size(), 1);
    if (used < 0) throw std::runtime_error("the client sent a corrupt header block");
    block.remove_prefix(used);
    if ((flags & NGHTTP2_HD_INFLATE_EMIT) == 0) continue;
    fields.emplace_back(std::string(field.name, field.name + field.namelen),
                        std::string(field.value, field.value + field.valuelen));
  }
  nghttp2_hd_inflate_end_headers(inflater_.get());
  return fields;
}

Peer::Peer(Kind kind)
    : socket_(checked(socket(kind == Kind::kTcp ? AF_INET : AF_UNIX, SOCK_STREAM, 0))),
      target_(kind == Kind::kTcp ? bind_to_loopback(socket_) : bind_to_abstract_name(socket_)) {
  if (kind != Kind::kRefusing) listen();
}

Peer::~Peer() { close(socket_); }

void Peer::listen() const { checked(::listen(socket_, SOMAXCONN)); }

PeerConnection& Peer::accept(Settings values) {
  PeerConnection& connection = accept_silently();
  if (values.empty() || values.front().first != NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE) {
    values.emplace_back(NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kWideWindow);
  }
  connection.send(settings(values) + window_update(0, kWideWindow));
  return connection;
}

PeerConnection& Peer::accept_silently() {
  await(socket_, POLLIN, "a connection");
  return connections_.emplace_back(checked(accept4(socket_, nullptr, nullptr, SOCK_NONBLOCK)));
}

bool Peer::called() const { return is_ready(socket_, POLLIN, 0); }

}  // namespace fanout::test
