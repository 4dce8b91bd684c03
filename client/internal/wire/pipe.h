#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fanout/client/internal/wire/socket.h"
#include "fanout/client/internal/wire/tls_session.h"
#include "fanout/loop/internal/timer.h"

namespace fanout::internal {

// A connection's bytes, in plaintext or through TLS, with a buffer for those that go out.
class Pipe final : Socket::Listener {
 public:
  // Called from the loop's handlers. It may close() the pipe there, but not destroy it.
  class Listener {
   public:
    virtual void pipe_writable() = 0;  // It has opened, or is no longer blocked.
    virtual void pipe_received(std::string_view bytes) = 0;
    virtual void pipe_failed(std::string_view cause) = 0;

   protected:
    ~Listener() = default;
  };

  // `tls` is null for plaintext.
  Pipe(Scheduler& loop, const Address& address, TlsContext* tls, Duration patience,
       Listener& listener);

  // Whether the socket has connected, and yet nothing shows that the server agrees about TLS.
  bool security_in_doubt() const { return connected_ && !(tls_ && heard_); }

  bool certificate_requested() const { return tls_ && tls_->certificate_requested(); }

  // Whether flush() would hand anything to the socket.
  bool writable() const {
    return socket_ && connected_ && !blocked_ && (!tls_ || tls_->established());
  }

  void append(std::string_view bytes) { (tls_ ? plain_ : wire_).append(bytes); }
  std::size_t buffered() const { return plain_.size() + wire_.size() + lent_bytes_; }
  void flush();

  // Like append(), but `bytes` must last until the next flush(), and may then need no copy. Only
  // while writable.
  void lend(std::string_view bytes);
  bool has_loans() const { return !loans_.empty(); }

  // As for a Socket, from pipe_received().
  void expect(std::size_t bytes);

  void close() { socket_.reset(); }

 private:
  struct Loan {
    std::size_t place;  // In wire_.
    std::string_view bytes;
  };

  void write_wire();
  void shrink();
  void socket_connected() override;
  void socket_received(std::string_view bytes) override;
  void socket_writable() override;
  void socket_failed(const std::string& cause) override { listener_.pipe_failed(cause); }

  Scheduler& loop_;
  Listener& listener_;
  TlsContext* const tls_context_;
  std::string plain_;
  std::string wire_;
  std::vector<Loan> loans_;
  std::size_t lent_bytes_ = 0;
  std::vector<std::string_view> pieces_;  // Of the write in progress.
  std::optional<TlsSession> tls_;
  bool connected_ = false;
  bool heard_ = false;
  bool blocked_ = false;
  Timer shrink_timer_{Callback::to<&Pipe::shrink>(this)};
  std::optional<Socket> socket_;
};

}  // namespace fanout::internal
