#pragma once

#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "fanout/loop/log.h"
#include "fanout/web/server.h"

namespace fanout::test {

// A response as far as it has arrived.
struct HttpReply {
  int status = 0;
  web::Headers headers;
  std::string body;       // Out of its chunks, and decompressed.
  bool complete = false;  // Its framing says so.
};

// A blocking client of 127.0.0.1 that shows what is on the wire. Throws after 30 s of silence.
class HttpClient {
 public:
  // Throws std::system_error if it is refused.
  explicit HttpClient(int port);
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  ~HttpClient() { close(); }

  void send(std::string_view bytes) const;

  // Send a request in HTTP/1.1. Each of `headers` ends in CRLF.
  void get(const std::string& target, const std::string& headers = "") const;
  void post(const std::string& target, const std::string& form,
            const std::string& headers = "") const;

  // Reads until the body of the current response contains `text`. Throws if it ends first.
  HttpReply read_until(std::string_view text);

  // Reads to the end of the current response, or of the connection, and moves on to the next.
  HttpReply read_reply();

  // Everything up to the end of the connection, as it was sent.
  std::string read_rest();

  // The next `bytes` as they were sent, or fewer if the connection ends.
  std::string read_raw(std::size_t bytes);

  // For playing a slow client: fixes the kernel's buffer, and takes in at most `bytes`.
  void limit_receive_buffer(int bytes) const;
  void read_some(std::size_t bytes) { read_more(bytes); }

  [[nodiscard]] bool was_reset() const { return was_reset_; }
  void close();

 private:
  bool read_more(std::size_t most = std::size_t{1} << 20);
  HttpReply parse(std::size_t& size) const;

  int socket_ = -1;
  std::string input_;
  bool ended_ = false;
  bool was_reset_ = false;
};

// One GET on a connection of its own.
HttpReply http_get(int port, const std::string& target, const std::string& headers = "");

// As much as can be decoded of a gzip stream.
std::string gunzip(std::string_view bytes);

// A Server on a free port, which runs on a thread of its own from start() on.
class HttpServer : public web::Server {
 public:
  explicit HttpServer(web::ServerOptions options = {});
  ~HttpServer();

  // Returns the port.
  int start();

  // Blocks until run() has returned.
  void join() { thread_.join(); }

 private:
  std::thread thread_;
};

// Collects the process's diagnostics while it lives.
class LogLines {
 public:
  LogLines();
  ~LogLines() { set_log_hook(previous_); }

  [[nodiscard]] std::vector<std::string> lines() const;

 private:
  mutable std::mutex mutex_;
  std::vector<std::string> lines_;
  LogHook previous_;
};

}  // namespace fanout::test
