// The benchmark's page from Beast and grpc++, written for speed: one thread for HTTP, one for the
// completion queue, one hand-off for each page, and buffers and zlib's state used again. With
// --stream it does not compress.

#include <absl/flags/parse.h>
#include <grpcpp/grpcpp.h>
#include <zlib.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <charconv>
#include <chrono>
#include <deque>
#include <iostream>
#include <optional>
#include <thread>

#include "benchmarks/calls/bench.grpc.pb.h"
#include "benchmarks/pages/common.h"

ABSL_FLAG(bool, retries, true, "leave grpc++'s retry filter in");
ABSL_FLAG(bool, callback, false, "use grpc++'s callback API in place of a completion queue");

namespace bench {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;
using Socket = asio::basic_stream_socket<asio::ip::tcp, asio::io_context::executor_type>;

constexpr std::string_view kHead = "HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n";

struct Site {
  asio::io_context io{1};
  grpc::CompletionQueue queue;
  std::unique_ptr<Bench::Stub> stub;
  std::string shell = read_shell();
  unsigned calls = absl::GetFlag(FLAGS_calls);
  bool callback = absl::GetFlag(FLAGS_callback);
  bool stream = absl::GetFlag(FLAGS_stream);
  z_stream gzip{};
};

void append_escaped(std::string& out, std::string_view text) {
  std::size_t copied = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c != '&' && c != '<' && c != '>' && c != '"' && c != '\'') continue;
    out.append(text.substr(copied, i - copied)).append("&#" + std::to_string(c) + ';');
    copied = i + 1;
  }
  out.append(text.substr(copied));
}

class Session : public std::enable_shared_from_this<Session> {
 public:
  Session(Site& site, Socket socket) : site_(site), socket_(std::move(socket)), calls_(site.calls) {
    socket_.set_option(asio::ip::tcp::no_delay(true));
  }

  void read() {
    request_ = {};
    http::async_read(socket_, input_, request_,
                     [self = shared_from_this()](error_code error, std::size_t /*size*/) {
                       if (error) return;
                       self->start_calls();
                       self->start_page();
                     });
  }

  // On one of gRPC's threads.
  void call_ended() {
    if (--pending_ == 0) asio::post(site_.io, [self = std::move(self_)] { self->respond(); });
  }

 private:
  struct Call {
    std::optional<grpc::ClientContext> context;
    Request request;
    Reply reply;
    grpc::Status status;
  };

  void start_calls() {
    self_ = shared_from_this();
    pending_ = calls_.size();
    const auto deadline = std::chrono::system_clock::now() + std::chrono::seconds(10);
    for (unsigned id = 0; Call & call : calls_) {
      call.context.emplace().set_deadline(deadline);
      call.request.set_id(++id);
      call.request.set_payload(request_payload());
      if (site_.callback) {
        site_.stub->async()->Get(&*call.context, &call.request, &call.reply,
                                 [this, &call](grpc::Status status) {
                                   call.status = std::move(status);
                                   call_ended();
                                 });
      } else {
        site_.stub->AsyncGet(&*call.context, call.request, &site_.queue)
            ->Finish(&call.reply, &call.status, this);
      }
    }
  }

  // The socket is idle, so this small write does not block.
  void start_page() {
    body_.assign(site_.shell).append("<h1>");
    const std::string_view target = request_.target();
    append_escaped(body_, target.substr(target.rfind('/') + 1));
    body_ += "</h1>";
    if (!site_.stream) return;
    output_.assign(kHead).append("Transfer-Encoding: chunked\r\n\r\n");
    append_chunk();
    error_code seen_by_the_next_write;
    asio::write(socket_, asio::buffer(output_), seen_by_the_next_write);
  }

  void append_chunk() {
    std::array<char, 16> digits{};
    output_.append(digits.begin(),
                   std::to_chars(digits.begin(), digits.end(), body_.size(), 16).ptr);
    output_.append("\r\n").append(body_).append("\r\n");
    body_.clear();
  }

  bool finish_page() {
    for (const Call& call : calls_) {
      if (!call.status.ok() || call.reply.id() != call.request.id()) return false;
      body_.append("<section><h2>Part ").append(std::to_string(call.reply.id()));
      append_escaped(body_.append("</h2><p>"), call.reply.payload());
      body_ += "</p></section>";
    }
    body_ += "</main>";
    return true;
  }

  void compress() {
    z_stream& stream = site_.gzip;
    deflateReset(&stream);
    output_.resize(deflateBound(&stream, body_.size()));
    stream.next_in = reinterpret_cast<Bytef*>(body_.data());
    stream.avail_in = body_.size();
    stream.next_out = reinterpret_cast<Bytef*>(output_.data());
    stream.avail_out = output_.size();
    deflate(&stream, Z_FINISH);
    body_.assign(output_, 0, stream.total_out);
  }

  // Writing the head by hand is quicker than Beast's serializer.
  void respond() {
    if (!finish_page()) return;
    if (site_.stream) {
      output_.clear();
      append_chunk();
      output_ += "0\r\n\r\n";
    } else {
      const bool gzip = request_[http::field::accept_encoding].find("gzip") != std::string::npos;
      if (gzip) compress();
      output_.assign(kHead).append(gzip ? "Content-Encoding: gzip\r\n" : "");
      output_.append("Content-Length: ").append(std::to_string(body_.size())).append("\r\n\r\n");
      output_ += body_;
    }
    asio::async_write(socket_, asio::buffer(output_),
                      [self = shared_from_this()](error_code error, std::size_t /*size*/) {
                        if (!error) self->read();
                      });
  }

  Site& site_;
  Socket socket_;
  boost::beast::flat_buffer input_;
  http::request<http::empty_body> request_;
  std::deque<Call> calls_;
  std::atomic<std::size_t> pending_ = 0;
  std::shared_ptr<Session> self_;
  std::string body_;
  std::string output_;
};

void accept(Site& site, asio::ip::tcp::acceptor& acceptor) {
  acceptor.async_accept(site.io, [&](error_code error, Socket socket) {
    if (!error) std::make_shared<Session>(site, std::move(socket))->read();
    accept(site, acceptor);
  });
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  bench::Site site;
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, absl::GetFlag(FLAGS_retries) ? 1 : 0);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  site.stub = bench::Bench::NewStub(grpc::CreateCustomChannel(
      absl::GetFlag(FLAGS_backend), grpc::InsecureChannelCredentials(), arguments));
  deflateInit2(&site.gzip, Z_BEST_SPEED, Z_DEFLATED, 14 + 16, 5, Z_DEFAULT_STRATEGY);  // As fanout.

  const std::jthread completions([&] {
    void* session = nullptr;
    for (bool ok = false; !site.callback && site.queue.Next(&session, &ok);) {
      static_cast<bench::Session*>(session)->call_ended();
    }
  });
  boost::asio::ip::tcp::acceptor acceptor(site.io, {boost::asio::ip::address_v4::loopback(), 0});
  std::cout << "listening on 127.0.0.1:" << acceptor.local_endpoint().port() << '\n' << std::flush;
  bench::accept(site, acceptor);
  site.io.run();
}
