#include "tests/web/support/http.h"

#define ZLIB_CONST
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>
#include <zlib.h>

#include <array>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "fanout/base/ascii.h"

namespace fanout::test {
namespace {

using ascii::take_until;
using ascii::trim;

// Takes the whole chunks off `rest`. True if the last was among them.
bool read_chunks(std::string_view& rest, std::string& body) {
  while (rest.find('\n') != std::string_view::npos) {
    const std::size_t size = std::stoul(std::string(take_until(rest, '\n')), nullptr, 16);
    body += rest.substr(0, size);
    if (rest.size() < size + 2) return false;
    rest.remove_prefix(size + 2);
    if (size == 0) return true;
  }
  return false;
}

web::ServerOptions for_tests(web::ServerOptions options) {
  options.port = 0;
  options.handle_signals = false;
  options.loop.stall_warning = Duration::max();
  return options;
}

}  // namespace

HttpClient::HttpClient(int port) : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const timeval patience{.tv_sec = 30, .tv_usec = 0};
  setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(port);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  if (connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    const int error = errno;
    close();
    throw std::system_error(error, std::generic_category(), "connect");
  }
}

void HttpClient::close() {
  if (socket_ >= 0) ::close(std::exchange(socket_, -1));
}

void HttpClient::send(std::string_view bytes) const {
  ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

void HttpClient::get(const std::string& target, const std::string& headers) const {
  send("GET " + target + " HTTP/1.1\r\nHost: localhost\r\n" + headers + "\r\n");
}

void HttpClient::post(const std::string& target, const std::string& form,
                      const std::string& headers) const {
  send("POST " + target + " HTTP/1.1\r\nHost: localhost\r\n" + headers +
       "Content-Type: application/x-www-form-urlencoded\r\nContent-Length: " +
       std::to_string(form.size()) + "\r\n\r\n" + form);
}

void HttpClient::limit_receive_buffer(int bytes) const {
  setsockopt(socket_, SOL_SOCKET, SO_RCVBUF, &bytes, sizeof bytes);
}

bool HttpClient::read_more(std::size_t most) {
  std::string block(most, '\0');
  ssize_t size = 0;
  do {
    size = recv(socket_, block.data(), block.size(), 0);
  } while (size < 0 && errno == EINTR);
  if (size < 0 && errno == EAGAIN) throw std::runtime_error("no more came after: " + input_);
  was_reset_ |= size < 0;
  ended_ = size <= 0;
  if (!ended_) input_.append(block, 0, size);
  return !ended_;
}

HttpReply HttpClient::parse(std::size_t& size) const {
  HttpReply reply;
  if (input_.find("\r\n\r\n") == std::string::npos) return reply;
  std::string_view rest = input_;
  reply.status = std::stoi(std::string(take_until(rest, '\n').substr(9, 3)));
  for (std::string_view line; !(line = trim(take_until(rest, '\n'))).empty();) {
    const std::string_view name = take_until(line, ':');
    reply.headers.add(name, trim(line));
  }
  if (const std::string length(reply.headers.get("Content-Length")); !length.empty()) {
    reply.body = rest.substr(0, std::stoul(length));
    rest.remove_prefix(reply.body.size());
    reply.complete = reply.body.size() == std::stoul(length);
  } else if (reply.headers.get("Transfer-Encoding") == "chunked") {
    reply.complete = read_chunks(rest, reply.body);
  } else if (reply.status == 100 || reply.status == 204 || reply.status == 304) {
    reply.complete = true;
  } else {
    reply.body = std::exchange(rest, {});
    reply.complete = ended_ && !was_reset_;
  }
  if (reply.headers.get("Content-Encoding") == "gzip") reply.body = gunzip(reply.body);
  size = input_.size() - rest.size();
  return reply;
}

HttpReply HttpClient::read_until(std::string_view text) {
  for (std::size_t size = 0;;) {
    HttpReply reply = parse(size);
    if (reply.body.find(text) != std::string::npos) return reply;
    if (reply.complete || !read_more()) throw std::runtime_error("the reply ended: " + input_);
  }
}

HttpReply HttpClient::read_reply() {
  std::size_t size = 0;
  HttpReply reply = parse(size);
  for (; !reply.complete && !ended_; reply = parse(size)) read_more();
  input_.erase(0, size);
  return reply;
}

std::string HttpClient::read_rest() {
  while (read_more()) {
  }
  return std::exchange(input_, {});
}

std::string HttpClient::read_raw(std::size_t bytes) {
  while (input_.size() < bytes && read_more(std::size_t{1} << 14)) {
  }
  std::string front = input_.substr(0, bytes);
  input_.erase(0, bytes);
  return front;
}

HttpReply http_get(int port, const std::string& target, const std::string& headers) {
  HttpClient client(port);
  client.get(target, headers);
  return client.read_reply();
}

std::string gunzip(std::string_view bytes) {
  z_stream stream{};
  inflateInit2(&stream, 31);
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = bytes.size();
  std::string out;
  int result = Z_OK;
  for (std::array<char, 16384> block{}; result == Z_OK;) {
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = block.size();
    result = inflate(&stream, Z_SYNC_FLUSH);
    out.append(block.data(), block.size() - stream.avail_out);
  }
  inflateEnd(&stream);
  if (result == Z_DATA_ERROR) throw std::runtime_error("this is not gzip");
  return out;
}

HttpServer::HttpServer(web::ServerOptions options) : Server(for_tests(std::move(options))) {}

HttpServer::~HttpServer() {
  shutdown(Duration::zero());
  if (thread_.joinable()) join();
}

int HttpServer::start() {
  thread_ = std::thread([this] { run(); });
  return port();
}

LogLines::LogLines()
    : previous_(set_log_hook([this](const Diagnostic& diagnostic) {
        if (diagnostic.kind == Diagnostic::Kind::kStalledLoop) return;
        const std::lock_guard lock(mutex_);
        lines_.push_back(diagnostic.message);
      })) {}

std::vector<std::string> LogLines::lines() const {
  const std::lock_guard lock(mutex_);
  return lines_;
}

}  // namespace fanout::test
