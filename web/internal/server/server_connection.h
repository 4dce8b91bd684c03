#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "fanout/net/pipe.h"
#include "fanout/web/internal/server/backlog.h"
#include "fanout/web/internal/server/dispatcher.h"

namespace fanout::web::internal {

// A wait shorter than this is not worth a system call to find out about.
inline constexpr Duration kNegligibleWait = std::chrono::milliseconds(20);

// One version of HTTP on a ServerConnection. It makes and owns the ServerRequests.
class ServerCodec {
 public:
  virtual ~ServerCodec() = default;

  virtual void received(std::string_view bytes) = 0;
  virtual void input_ended() = 0;
  virtual void writable() = 0;  // The pipe's backlog has gone.

  // Has the client take its further requests elsewhere, and fails none.
  virtual void retire() = 0;

  // There has been no request for idle_timeout.
  virtual void timed_out() = 0;

  // A last word, before the connection is closed to make room for others.
  virtual void evict() = 0;

  // Whether the client would take a response for whole if the connection were closed now.
  [[nodiscard]] virtual bool close_would_mislead() const { return false; }

  // The connection has closed. Destroys each request, at once or when its handler has ended.
  virtual void abandon_requests() = 0;
};

// One client of a Server: what its connection needs in any version of HTTP. It deletes itself at
// the end of a turn, once it is closed and has no request left. So close() is safe anywhere.
class ServerConnection final : fanout::internal::Pipe::Listener, Backlog {
 public:
  ServerConnection(Dispatcher& dispatcher, int socket, std::string peer_address);

  // Makes the requests that are under way, or about to arrive, the last.
  void drain();

  // Closes it to make room for others.
  void evict();

  void close();

  // The rest is for its codec and its requests.
  Dispatcher& dispatcher() { return dispatcher_; }
  [[nodiscard]] const ServerOptions& options() const { return dispatcher_.server().options; }
  fanout::internal::Pipe& pipe() { return pipe_; }
  [[nodiscard]] bool is_open() const { return phase_ == Phase::kOpen; }

  // Tells `request` who sent it.
  void identify(Request& request) const;

  void flush();

  // Closes once all has been sent. With `linger` it first waits a little for the client to close,
  // since closing a socket with unread input resets it, and the client may lose our last response.
  void finish(bool linger);

  // When the bytes that were read last reached the kernel, but not before `earliest`.
  [[nodiscard]] TimePoint arrival(TimePoint earliest) const;
  [[nodiscard]] TimePoint idle_since() const { return idle_since_; }

  // A request is busy from when it has arrived.
  void add_request();
  void add_busy_request();
  void remove_request(bool was_busy);
  void note_activity();

  // Sets `account`, which is one share of the memory that its requests hold, to `bytes`.
  void hold(std::size_t& account, std::size_t bytes);
  [[nodiscard]] std::size_t counted_bytes() const { return counted_bytes_; }

 private:
  using Callback = fanout::internal::Callback;

  enum class Phase : std::uint8_t {
    kShakingHands,
    kOpen,
    kFinishing,  // Its last bytes are in the backlog.
    kLingering,
    kClosed,
  };

  ~ServerConnection() = default;

  void pipe_opened() override;
  void pipe_received(std::string_view bytes) override;
  void pipe_writable() override;
  void pipe_failed(std::string_view cause, bool orderly) override;

  std::uint64_t measure_progress() override;
  void cut() override { close(); }

  void choose_codec(std::string_view bytes);
  void retire();
  void await_request();
  void set_idle_timer();
  void timed_out();
  void clean_up();

  Dispatcher& dispatcher_;
  fanout::internal::Scheduler& scheduler_;
  const std::string peer_address_;
  std::vector<std::string> client_names_;
  std::string opening_;  // The first bytes, while they could begin either version.
  Listed<ServerConnection> listed_{*this};
  Phase phase_ = Phase::kShakingHands;
  bool is_retired_ = false;
  bool lingers_ = false;
  bool input_has_ended_ = false;
  TimePoint idle_since_;
  std::size_t requests_ = 0;
  std::size_t busy_requests_ = 0;
  std::size_t held_bytes_ = 0;
  std::size_t counted_bytes_ = 0;  // Of those, towards max_buffered_bytes.
  fanout::internal::Timer timer_{Callback::to<&ServerConnection::timed_out>(this)};
  fanout::internal::Timer age_timer_{Callback::to<&ServerConnection::retire>(this)};
  fanout::internal::Hook clean_up_{Callback::to<&ServerConnection::clean_up>(this)};
  fanout::internal::Pipe pipe_;
  std::unique_ptr<ServerCodec> codec_;
};

}  // namespace fanout::web::internal
