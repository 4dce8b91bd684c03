#include "fanout/web/server.h"

#include <algorithm>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <csignal>
#include <deque>
#include <optional>
#include <stdexcept>
#include <system_error>
#include <thread>
#include <vector>

#include "fanout/loop/log.h"
#include "fanout/web/internal/server/connection.h"

namespace fanout::web {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

// Accepts on the first worker's loop, and deals connections out to all workers in turn.
class Server::Listener {
 public:
  Listener(const Router& router, const ServerOptions& options)
      : site_{router, options}, workers_(make_workers(site_)) {
    if (options.port < 0 || options.port > 65535) {
      throw std::invalid_argument("port " + std::to_string(options.port) + " is not 0 to 65535");
    }
    const std::string port = std::to_string(options.port);
    try {
      acceptor_ = tcp::acceptor(io_, *tcp::resolver(io_).resolve(options.host, port).begin());
    } catch (const boost::system::system_error& error) {
      throw std::system_error(error.code(), "cannot listen on " + options.host + ':' + port);
    }
    acceptor_.non_blocking(true);
    port_ = acceptor_.local_endpoint().port();
    if (options.handle_signals) signals_.emplace(io_, SIGTERM, SIGINT);
  }

  int port() const { return port_; }

  void run() {
    if (std::exchange(has_run_, true)) throw std::logic_error("a Server runs only once");
    await_connections();
    if (signals_) await_signal();
    std::vector<std::jthread> threads;
    try {
      for (std::size_t i = 1; i < workers_.size(); ++i) {
        threads.emplace_back([this, i] { workers_[i].run(); });
      }
      workers_.front().run();
    } catch (...) {
      for (internal::Worker& worker : workers_) worker.stop_after(Duration::zero());
      throw;
    }
    threads.clear();
    signals_.reset();
  }

  void shutdown(Duration grace) {
    asio::post(io_, [this] {
      // Clients in the kernel's queue take themselves for accepted.
      if (acceptor_.is_open()) accept_queued();
      acceptor_.close();
      for (internal::Worker& worker : workers_) worker.drain();
    });
    for (internal::Worker& worker : workers_) worker.stop_after(grace);
  }

 private:
  static std::deque<internal::Worker> make_workers(internal::Site& site) {
    unsigned count = site.options.threads;
    if (count == 0) count = std::max(1U, std::thread::hardware_concurrency());
    std::deque<internal::Worker> workers;
    while (workers.size() < count) workers.emplace_back(site);
    return workers;
  }

  void await_connections() {
    acceptor_.async_wait(tcp::acceptor::wait_read, [this](error_code /*seen by accept*/) {
      if (!acceptor_.is_open()) return;
      const error_code error = accept_queued();
      if (error == asio::error::would_block) return await_connections();
      // Most likely we are out of descriptors. Trying again at once would spin.
      fanout::internal::report(Diagnostic::Kind::kWarning, "cannot accept: " + error.message());
      pause_.expires_after(std::chrono::milliseconds(100));
      pause_.async_wait([this](error_code /*never cancelled*/) { await_connections(); });
    });
  }

  error_code accept_queued() {
    while (true) {
      internal::Worker& worker = workers_[accepted_ % workers_.size()];
      internal::Socket socket(worker.io_context());
      error_code error;
      acceptor_.accept(socket, error);
      if (error == asio::error::connection_aborted) continue;
      if (error) return error;
      ++accepted_;
      worker.adopt(std::move(socket));
    }
  }

  // A second signal has its default effect, for whoever will not wait.
  void await_signal() {
    signals_->async_wait([this](error_code error, int /*signal*/) {
      if (error) return;
      signals_->clear();
      shutdown(site_.options.signal_grace);
    });
  }

  internal::Site site_;
  std::deque<internal::Worker> workers_;
  asio::io_context& io_ = workers_.front().io_context();
  tcp::acceptor acceptor_{io_};
  asio::steady_timer pause_{io_};
  std::optional<asio::signal_set> signals_;
  int port_ = 0;
  std::size_t accepted_ = 0;
  bool has_run_ = false;
};

Server::Server(const ServerOptions& options)
    : Router({.request_timeout = options.request_timeout, .gzip = options.gzip}),
      listener_(std::make_unique<Listener>(*this, options)) {}

Server::~Server() = default;

int Server::port() const { return listener_->port(); }

void Server::run() { listener_->run(); }

void Server::shutdown(Duration grace) { listener_->shutdown(grace); }

}  // namespace fanout::web
