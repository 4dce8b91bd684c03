#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fanout/loop/internal/scheduler/timer.h"
#include "fanout/net/socket.h"
#include "fanout/net/tls_session.h"

namespace fanout::internal {

struct PipeOptions {
  TlsContext* tls = nullptr;        // Null for plaintext.
  std::string server_name = {};     // What the certificate must show.
  std::string_view protocols = {};  // To offer by ALPN, each after its length: "\2h2". Static.
  Duration ack_timeout = {};        // For data to be acknowledged by TCP.
};

// A connection's bytes, in plaintext or through TLS, with a buffer for those that go out.
class Pipe final : Socket::Listener {
 public:
  // Called from the loop's handlers. It may close() the pipe there, but not destroy it.
  class Listener {
   public:
    virtual void pipe_opened() = 0;    // Comes before any bytes. The pipe is now writable.
    virtual void pipe_writable() = 0;  // It is no longer blocked.
    virtual void pipe_received(std::string_view bytes) = 0;

    // `orderly` if the server closed it on purpose, and so nothing that it sent is missing.
    virtual void pipe_failed(std::string_view cause, bool orderly) = 0;

   protected:
    ~Listener() = default;
  };

  // Starts to connect.
  Pipe(Scheduler& loop, const Address& address, PipeOptions options, Listener& listener);

  void set_listener(Listener& listener) { listener_ = &listener; }

  // Once open: what the server chose by ALPN, if anything.
  std::string_view protocol() const { return tls_ ? tls_->protocol() : std::string_view(); }

  // For a pipe that failed before its server said anything valid, and is not closed yet: which
  // option may be to blame, beginning with "; ". Empty if none.
  std::string connect_hint() const;

  // Whether flush() would hand anything to the socket.
  bool writable() const { return state_ == State::kOpen && !blocked_; }

  void append(std::string_view bytes) { (tls_ ? plain_ : wire_).append(bytes); }
  std::size_t buffered() const { return plain_.size() + wire_.size() + lent_bytes_; }
  void flush();

  // Like append(), but `bytes` must last until the next flush(), and may then need no copy. Only
  // while writable.
  void lend(std::string_view bytes);
  bool has_loans() const { return !loans_.empty(); }

  // As for a Socket, from pipe_received().
  void expect(std::size_t bytes);

  bool peer_has_closed() const { return !socket_ || socket_->peer_has_closed(); }

  void close();

 private:
  enum class State : std::uint8_t {
    kConnecting,
    kHelloSent,     // TLS has begun, and the server has not answered yet.
    kShakingHands,  // It has.
    kOpen,
    kClosed,
  };

  struct Loan {
    std::size_t place;  // In wire_.
    std::string_view bytes;
  };

  void open_if_established();
  void write_wire();
  void shrink();
  void socket_connected() override;
  void socket_received(std::string_view bytes) override;
  void socket_writable() override;
  void socket_ended() override;
  void socket_failed(const std::string& cause) override;

  Scheduler& loop_;
  Listener* listener_;
  const PipeOptions options_;
  State state_ = State::kConnecting;
  bool blocked_ = false;  // The socket took only a part of the last write.
  std::string plain_;     // Yet to be encrypted.
  std::string wire_;      // Yet to be written.
  std::vector<Loan> loans_;
  std::size_t lent_bytes_ = 0;
  std::vector<std::string_view> pieces_;  // Of the write in progress.
  std::optional<TlsSession> tls_;
  Timer shrink_timer_{Callback::to<&Pipe::shrink>(this)};
  std::optional<Socket> socket_;
};

}  // namespace fanout::internal
