// The cheapest gRPC server that we could write, so that the client sets the pace. It answers every
// request with a reply serialised beforehand, into which it copies the request's id.

#include <absl/flags/flag.h>
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <nghttp2/nghttp2.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <fstream>
#include <iostream>
#include <iterator>
#include <map>
#include <memory>
#include <random>
#include <string_view>
#include <thread>

#include "benchmarks/calls/workload.h"

ABSL_FLAG(std::string, replies, "", "a file of framed replies, of which a request's id picks one");
ABSL_FLAG(int, max_delay_ms, 0, "if not 0, each reply waits for a random time from 1 ms to this");

namespace bench {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kPrefixSize = 5;
constexpr std::size_t kIdSize = 5;
constexpr std::size_t kBatchSize = 256 << 10;
constexpr int kWindow = 1 << 30;

nghttp2_nv header(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
  };
  return {bytes(name), bytes(value), name.size(), value.size(),
          NGHTTP2_NV_FLAG_NO_COPY_NAME | NGHTTP2_NV_FLAG_NO_COPY_VALUE};
}

std::string framed(Reply reply) {
  reply.set_id(1);
  const std::uint32_t size = htonl(reply.ByteSizeLong());
  return '\0' + std::string(reinterpret_cast<const char*>(&size), 4) + reply.SerializeAsString();
}

std::vector<std::string> load_replies(const Workload& workload) {
  const std::string path = absl::GetFlag(FLAGS_replies);
  if (path.empty()) return {framed(workload.reply())};
  std::ifstream file(path);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  std::vector<std::string> replies;
  for (std::size_t at = 0; at < bytes.size(); at += replies.back().size()) {
    std::uint32_t size = 0;
    std::memcpy(&size, &bytes[at + 1], sizeof size);
    replies.push_back(bytes.substr(at, kPrefixSize + ntohl(size)));
  }
  if (replies.empty()) fail("no replies in " + path);
  return replies;
}

struct Call {
  std::array<char, kPrefixSize + kIdSize> start{};  // Of the request.
  std::size_t received = 0;
  std::size_t sent = 0;
};

// Serves one client with blocking reads and writes, on a thread of its own.
class Connection {
 public:
  Connection(int socket, SSL_CTX* tls, const Workload& workload)
      : socket_(socket),
        io_(BIO_new_socket(socket, BIO_CLOSE), BIO_free_all),
        replies_(load_replies(workload)),
        messages_(std::max(workload.messages, 1)) {
    if (tls != nullptr) {
      io_.reset(BIO_push(BIO_new_ssl(tls, /*client=*/0), io_.release()));
      BIO_get_ssl(io_.get(), &ssl_);
    }
    nghttp2_session_callbacks* callbacks = nullptr;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    nghttp2_session* session = nullptr;
    nghttp2_session_server_new(&session, callbacks, this);
    session_.reset(session);
    nghttp2_session_callbacks_del(callbacks);
    const nghttp2_settings_entry window{NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kWindow};
    nghttp2_submit_settings(session, 0, &window, 1);
    nghttp2_session_set_local_window_size(session, 0, 0, kWindow);
  }

  void serve() {
    while (send() && (answer_what_is_due() || receive())) {
    }
  }

 private:
  // Waits for input or for the next delayed reply, and returns true if it was the reply.
  bool answer_what_is_due() {
    if (delayed_.empty()) return false;
    const auto [due, stream] = *delayed_.begin();
    const std::int64_t nanos = std::chrono::nanoseconds(due - Clock::now()).count();
    const timespec wait{nanos / 1'000'000'000, nanos % 1'000'000'000};
    pollfd input{.fd = socket_, .events = POLLIN, .revents = 0};
    if (nanos > 0 && ppoll(&input, 1, &wait, nullptr) > 0) return false;
    delayed_.erase(delayed_.begin());
    if (call_of(session_.get(), stream) != nullptr) answer(session_.get(), stream);
    return true;
  }

  bool receive() {
    do {
      const int size = BIO_read(io_.get(), input_.data(), kBatchSize);
      if (size <= 0 || nghttp2_session_mem_recv(session_.get(), input_.data(), size) < 0) {
        return false;
      }
    } while (ssl_ != nullptr && SSL_has_pending(ssl_) == 1);
    return true;
  }

  bool send() {
    for (ssize_t size = 1; size > 0;) {
      const std::uint8_t* data = nullptr;
      size = nghttp2_session_mem_send(session_.get(), &data);
      if (size < 0) return false;
      output_.insert(output_.end(), data, data + size);
      if (output_.empty() || (size > 0 && output_.size() < kBatchSize)) continue;
      if (BIO_write(io_.get(), output_.data(), static_cast<int>(output_.size())) <= 0) return false;
      output_.clear();
    }
    return true;
  }

  static Call* call_of(nghttp2_session* session, std::int32_t stream) {
    return static_cast<Call*>(nghttp2_session_get_stream_user_data(session, stream));
  }

  static int on_begin(nghttp2_session* session, const nghttp2_frame* frame, void* /*self*/) {
    return nghttp2_session_set_stream_user_data(session, frame->hd.stream_id, new Call);
  }

  static int on_close(nghttp2_session* session, std::int32_t stream, std::uint32_t /*error*/,
                      void* /*self*/) {
    delete call_of(session, stream);
    return 0;
  }

  static int on_data(nghttp2_session* session, std::uint8_t /*flags*/, std::int32_t stream,
                     const std::uint8_t* data, std::size_t size, void* /*self*/) {
    Call& call = *call_of(session, stream);
    const std::size_t wanted = std::min(size, call.start.size() - call.received);
    std::copy_n(data, wanted, call.start.begin() + call.received);
    call.received += wanted;
    return 0;
  }

  static int on_frame(nghttp2_session* session, const nghttp2_frame* frame, void* user) {
    if (frame->hd.type != NGHTTP2_DATA || (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) == 0)
      return 0;
    auto& self = *static_cast<Connection*>(user);
    if (self.max_delay_us_ == 0) return answer(session, frame->hd.stream_id);
    const int delay = std::uniform_int_distribution(1000, self.max_delay_us_)(self.random_);
    self.delayed_.emplace(Clock::now() + std::chrono::microseconds(delay), frame->hd.stream_id);
    return 0;
  }

  static int answer(nghttp2_session* session, std::int32_t stream) {
    const std::array headers{header(":status", "200"), header("content-type", "application/grpc")};
    const nghttp2_data_provider body{{.ptr = call_of(session, stream)}, fill_body};
    return nghttp2_submit_response(session, stream, headers.data(), headers.size(), &body);
  }

  static ssize_t fill_body(nghttp2_session* session, std::int32_t stream, std::uint8_t* out,
                           std::size_t room, std::uint32_t* flags, nghttp2_data_source* source,
                           void* user) {
    auto& self = *static_cast<Connection*>(user);
    Call& call = *static_cast<Call*>(source->ptr);
    std::uint32_t id = 0;
    std::memcpy(&id, &call.start[kPrefixSize + 1], sizeof id);
    std::string& reply = self.replies_[id % self.replies_.size()];
    const std::size_t body_size = reply.size() * self.messages_;
    std::memcpy(&reply[kPrefixSize], &call.start[kPrefixSize], kIdSize);
    const std::size_t size = std::min(room, body_size - call.sent);
    for (std::size_t done = 0; done < size;) {
      done += reply.copy(reinterpret_cast<char*>(out) + done, size - done,
                         (call.sent + done) % reply.size());
    }
    call.sent += size;
    if (call.sent == body_size) {
      *flags = NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
      const nghttp2_nv ok = header("grpc-status", "0");
      nghttp2_submit_trailer(session, stream, &ok, 1);
    }
    return static_cast<ssize_t>(size);
  }

  int socket_;  // Owned by io_.
  std::unique_ptr<BIO, void (*)(BIO*)> io_;
  SSL* ssl_ = nullptr;  // Owned by io_.
  std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)> session_{nullptr,
                                                                        nghttp2_session_del};
  std::vector<std::string> replies_;
  std::size_t messages_;
  int max_delay_us_ = 1000 * absl::GetFlag(FLAGS_max_delay_ms);
  std::minstd_rand random_{std::random_device()()};
  std::multimap<Clock::time_point, std::int32_t> delayed_;  // The streams that wait for a reply.
  std::vector<std::uint8_t> input_ = std::vector<std::uint8_t>(kBatchSize);
  std::vector<std::uint8_t> output_;
};

int choose_h2(SSL* /*ssl*/, const unsigned char** chosen, unsigned char* size,
              const unsigned char* offered, unsigned int offered_size, void* /*user*/) {
  const int found = nghttp2_select_next_protocol(const_cast<unsigned char**>(chosen), size, offered,
                                                 offered_size);
  return found == 1 ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

SSL_CTX* tls_context(const std::string& folder) {
  SSL_CTX* context = SSL_CTX_new(TLS_server_method());
  if (SSL_CTX_use_certificate_chain_file(context, (folder + "/server.pem").c_str()) != 1 ||
      SSL_CTX_use_PrivateKey_file(context, (folder + "/server.key").c_str(), SSL_FILETYPE_PEM) !=
          1) {
    fail("no certificate in " + folder);
  }
  SSL_CTX_set_alpn_select_cb(context, choose_h2, nullptr);
  SSL_CTX_set_read_ahead(context, 1);
  SSL_CTX_set_default_read_buffer_len(context, kBatchSize);
  return context;
}

int listen_on_loopback() {
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  const int on = 1;
  setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);  // Connections inherit it.
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(listener, generic, size) != 0 || listen(listener, SOMAXCONN) != 0 ||
      getsockname(listener, generic, &size) != 0) {
    fail(std::string("cannot listen: ") + std::strerror(errno));
  }
  std::cout << "listening on 127.0.0.1:" << ntohs(address.sin_port) << '\n' << std::flush;
  return listener;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  const auto workload = bench::Workload::from_command_line(argc, argv);
  std::signal(SIGPIPE, SIG_IGN);
  SSL_CTX* tls = workload.tls() ? bench::tls_context(workload.certificates) : nullptr;
  const int listener = bench::listen_on_loopback();
  for (int socket = 0; (socket = accept(listener, nullptr, nullptr)) >= 0;) {
    std::thread([=] { bench::Connection(socket, tls, workload).serve(); }).detach();
  }
  bench::fail(std::string("cannot accept: ") + std::strerror(errno));
}
