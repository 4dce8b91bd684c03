// The benchmark's pages from Beast and grpc++, written for speed: one thread for HTTP, one for the
// completion queue, one hand-off for each page, and buffers used again. It compresses with ISA-L,
// through the same wrapper as fanout.

#include <absl/flags/parse.h>
#include <grpcpp/grpcpp.h>

#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <chrono>
#include <deque>
#include <iostream>
#include <optional>
#include <thread>

#include "benchmarks/pages/beast_pages.h"
#include "fanout/base/compression.h"
#include "fanout/base/spares.h"

ABSL_FLAG(bool, listing, false, "serve the product listing in place of the profile");
ABSL_FLAG(bool, retries, true, "leave grpc++'s retry filter in");
ABSL_FLAG(bool, callback, false, "use grpc++'s callback API in place of a completion queue");

namespace bench {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;
using Socket = asio::basic_stream_socket<asio::ip::tcp, asio::io_context::executor_type>;

template <class Page>
struct Site {
  asio::io_context io{1};
  grpc::CompletionQueue queue;
  std::vector<std::unique_ptr<typename Page::Service::Stub>> stubs;
  Page page;
  unsigned calls = absl::GetFlag(FLAGS_calls);
  bool callback = absl::GetFlag(FLAGS_callback);
  bool stream = absl::GetFlag(FLAGS_stream);
  std::string compressed;
};

template <class Page>
class Session : public std::enable_shared_from_this<Session<Page>> {
 public:
  Session(Site<Page>& site, Socket socket)
      : site_(site), socket_(std::move(socket)), calls_(site.calls) {
    socket_.set_option(asio::ip::tcp::no_delay(true));
  }

  void read() {
    request_ = {};
    http::async_read(socket_, input_, request_,
                     [self = this->shared_from_this()](error_code error, std::size_t /*size*/) {
                       if (!error) self->start();
                     });
  }

  // On one of gRPC's threads.
  void call_ended() {
    if (--pending_ == 0) asio::post(site_.io, [self = std::move(self_)] { self->respond(); });
  }

 private:
  struct Call {
    std::optional<grpc::ClientContext> context;
    typename Page::Request request;
    typename Page::Reply reply;
    grpc::Status status;
  };

  void start() {
    began_ = Clock::now();
    request_id_ = site_.page.request_id();
    const auto argument = Page::argument(request_.target());
    start_calls(argument);
    body_.clear();
    site_.page.write_top(body_, argument);
    gzip_.reset();
    if (request_[http::field::accept_encoding].contains("gzip")) {
      gzip_.emplace(fanout::internal::GzipStream::Text::kHtml);
    }
    bytes_ = 0;
    if (!site_.stream) return;
    write_head();
    output_ += "Transfer-Encoding: chunked\r\n\r\n";
    append_chunk(/*last=*/false);
    // The socket is idle, so this small write does not block.
    error_code seen_by_the_next_write;
    asio::write(socket_, asio::buffer(output_), seen_by_the_next_write);
  }

  void start_calls(const auto& argument) {
    self_ = this->shared_from_this();
    pending_ = calls_.size();
    const auto deadline = std::chrono::system_clock::now() + std::chrono::seconds(10);
    for (unsigned index = 0; index < calls_.size(); ++index) {
      Call& call = calls_[index];
      auto& stub = *site_.stubs[index % site_.stubs.size()];
      call.context.emplace().set_deadline(deadline);
      site_.page.prepare(*call.context, call.request, index, argument, request_id_);
      if (site_.callback) {
        Page::start_with_callback(stub, &*call.context, &call.request, &call.reply,
                                  [this, &call](grpc::Status status) {
                                    call.status = std::move(status);
                                    call_ended();
                                  });
      } else {
        Page::start(stub, &*call.context, call.request, &site_.queue)
            ->Finish(&call.reply, &call.status, this);
      }
    }
  }

  // Writing the head by hand is quicker than Beast's serializer.
  void write_head() {
    output_ = "HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n";
    if (gzip_) output_ += "Content-Encoding: gzip\r\n";
    if (!request_id_.empty()) absl::StrAppend(&output_, "X-Request-Id: ", request_id_, "\r\n");
  }

  const std::string& encoded_body(bool last) {
    site_.compressed.clear();
    if (gzip_) gzip_->compress(body_, last, site_.compressed);
    const std::string& encoded = gzip_ ? site_.compressed : body_;
    bytes_ += encoded.size();
    return encoded;
  }

  void append_chunk(bool last) {
    const std::string& chunk = encoded_body(last);
    absl::StrAppend(&output_, absl::Hex(chunk.size()), "\r\n", chunk, "\r\n",
                    last ? "0\r\n\r\n" : "");
    body_.clear();
  }

  void respond() {
    for (const Call& call : calls_) {
      if (!call.status.ok() || call.reply.id() != call.request.id()) return;
      Page::write_reply(body_, call.reply);
    }
    Page::write_bottom(body_);
    if (site_.stream) {
      output_.clear();
      append_chunk(/*last=*/true);
    } else {
      write_head();
      const std::string& whole = encoded_body(/*last=*/true);
      absl::StrAppend(&output_, "Content-Length: ", whole.size(), "\r\n\r\n", whole);
    }
    site_.page.record({request_.target(), request_[http::field::user_agent], request_id_, bytes_,
                       Clock::now() - began_});
    asio::async_write(socket_, asio::buffer(output_),
                      [self = this->shared_from_this()](error_code error, std::size_t /*size*/) {
                        if (!error) self->read();
                      });
  }

  Site<Page>& site_;
  Socket socket_;
  boost::beast::flat_buffer input_;
  http::request<http::empty_body> request_;
  Clock::time_point began_;
  std::string request_id_;
  std::deque<Call> calls_;
  std::atomic<std::size_t> pending_ = 0;
  std::shared_ptr<Session> self_;
  std::optional<fanout::internal::GzipStream> gzip_;
  std::string body_;
  std::string output_;
  std::size_t bytes_ = 0;
};

template <class Page>
void accept(Site<Page>& site, asio::ip::tcp::acceptor& acceptor) {
  acceptor.async_accept(site.io, [&](error_code error, Socket socket) {
    if (!error) std::make_shared<Session<Page>>(site, std::move(socket))->read();
    accept(site, acceptor);
  });
}

template <class Page>
void serve() {
  Site<Page> site;
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, absl::GetFlag(FLAGS_retries) ? 1 : 0);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  const std::string roots = absl::GetFlag(FLAGS_roots);
  const auto credentials = roots.empty() ? grpc::InsecureChannelCredentials()
                                         : grpc::SslCredentials({read_file(roots), "", ""});
  for (const std::string& target : absl::GetFlag(FLAGS_backends)) {
    site.stubs.push_back(
        Page::Service::NewStub(grpc::CreateCustomChannel(target, credentials, arguments)));
  }
  fanout::internal::spares::keep();  // So that the compressor's state is used again.

  const std::jthread completions([&] {
    void* session = nullptr;
    for (bool ok = false; !site.callback && site.queue.Next(&session, &ok);) {
      static_cast<Session<Page>*>(session)->call_ended();
    }
  });
  asio::ip::tcp::acceptor acceptor(site.io, {asio::ip::address_v4::loopback(), 0});
  std::cout << "listening on 127.0.0.1:" << acceptor.local_endpoint().port() << '\n' << std::flush;
  accept(site, acceptor);
  site.io.run();
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  if (absl::GetFlag(FLAGS_listing)) {
    bench::serve<bench::ListingPage>();
  } else {
    bench::serve<bench::ProfilePage>();
  }
}
