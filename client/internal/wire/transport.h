#pragma once

#include <absl/status/status.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "fanout/base/hook.h"
#include "fanout/client/call_options.h"
#include "fanout/client/connection_state.h"
#include "fanout/client/internal/wire/address.h"
#include "fanout/client/internal/wire/codec.h"
#include "fanout/client/method.h"
#include "fanout/loop/clock.h"
#include "fanout/loop/metadata.h"

// wire/ has what all transports share: this interface, sockets, TLS, credentials, and messages as
// bytes. The interface is the boundary between the client's policies and the ways to reach a
// server. Everything in it belongs to one loop.
namespace fanout::internal {

class Scheduler;
struct CredentialSource;
struct HttpHead;
struct SpanRef;

// What every attempt of a call begins with.
struct Head {
  std::string_view path;
  std::shared_ptr<const HttpHead> http;  // Null for gRPC.
  CallShape shape = CallShape::kUnary;
  Compression compression = Compression::kNone;
  bool wait_for_ready = false;
  bool forwards_trace = true;  // Whether the server may be told of `span`.
  TimePoint deadline = kNever;
  std::shared_ptr<const Metadata> metadata;     // Valid, or null. See for_each_entry().
  std::shared_ptr<const Metadata> credentials;  // Likewise. Transport::start() fetches them.
  std::shared_ptr<const CredentialSource> credential_source;  // Null if the call has none.
  const SpanRef* span = nullptr;                              // Null unless the call is traced.
  std::size_t max_receive_bytes = std::size_t{4} << 20;
  std::size_t max_metadata_bytes = std::size_t{16} << 10;
};

// How far a failed attempt got.
enum class Reach : std::uint8_t {
  kMaybeExecuted,
  kNotStarted,  // It could not be sent, and another replica would do no better.
  kNotSent,     // Its connection went first. Its transport is no longer ready.
  kPassedOver,  // Sent, but a GOAWAY says that it was not processed.
  kRefused,     // Sent, but the server refused the stream.
  kStale,       // Written to a kept connection that closed before any reply. It may have run.
};

struct Outcome {
  absl::Status status;
  Reach reach = Reach::kMaybeExecuted;
  Metadata trailers = {};
  bool connection_lost = false;
  std::optional<Duration> retry_after = {};  // How long the server asks to be left alone.
};

inline Outcome connection_went_first() {
  return {absl::UnavailableError("the connection went before the call was sent"), Reach::kNotSent};
}

// What an attempt has to send next.
struct Outgoing {
  std::optional<std::string_view> message;  // Valid until the next is asked for, or the end.
  bool last = false;                        // Nothing will follow.
  bool compress = true;                     // If the head asks for it.
};

// One try of a call, as a transport sees it. The transport calls the last four functions from
// its own handlers and jobs, never from within start() or a function of the Exchange.
class Attempt {
 public:
  virtual const Head& head() const = 0;
  virtual int previous_attempts() const { return 0; }

  // The memory that its reply will touch, for prefetching.
  virtual std::span<const std::byte> footprint() const { return {}; }

  // Asked when the turn has come of an attempt that had to queue. If true, the transport keeps its
  // place and sends it after Exchange::resume_sending().
  virtual bool refresh_credentials() { return false; }

  // With no message and not last, the transport asks again after Exchange::resume_sending().
  virtual Outgoing next_outgoing() = 0;

  // Not called for a reply of trailers only.
  virtual void headers_received(Metadata headers) = 0;

  // An error ends the attempt with it.
  virtual absl::Status message_received(WireMessage message) = 0;

  // Asked when only the start of an uncompressed message has come. A sink takes the place of
  // message_received(). It gets all `size` bytes, `start` too, unless the attempt ends first.
  virtual PieceSink* message_begun(std::string_view /*start*/, std::size_t /*size*/) {
    return nullptr;
  }

  // The last call. The Exchange is gone.
  virtual void ended(Outcome outcome) = 0;

 protected:
  ~Attempt() = default;
};

// The transport's side of an Attempt. The transport owns it.
class Exchange {
 public:
  virtual void resume_sending() = 0;

  // While paused, the server is held back, though messages on their way still arrive.
  virtual void pause_receiving(bool paused) = 0;

  // Empty once the attempt has been sent. Until then, what completes "the call waited for ...".
  virtual std::string waiting_for() const { return {}; }

  // The attempt hears no more, and the Exchange is gone. Returns whether the server may have got
  // it.
  virtual bool cancel() = 0;

 protected:
  ~Exchange() = default;
};

// Carries attempts to one replica. It is destroyed only when it has none, and never from within a
// call that it made.
class Transport {
 public:
  virtual ~Transport() = default;

  // The defaults suit a transport that looks after its own connection.
  virtual ConnectionState state() const { return ConnectionState::kReady; }
  virtual void connect() {}                               // Only when idle.
  virtual absl::Status last_error() const { return {}; }  // Only when failed.

  // Only when ready. Null if too many attempts are queued.
  Exchange* start(Attempt& attempt) {
    return attempt.head().credential_source == nullptr ? carry(attempt)
                                                       : authenticate_and_carry(attempt);
  }

  // What a transport does for start(), once the attempt has its credentials.
  virtual Exchange* carry(Attempt& attempt) = 0;

  // False while a transport that counts as ready would only keep an attempt waiting for a
  // connection of its own. Asking makes it connect.
  virtual bool connected() { return true; }

 private:
  Exchange* authenticate_and_carry(Attempt& attempt);
};

// The callback is to be run after each change of the transport's state, other than by connect().
using TransportFactory =
    std::function<std::unique_ptr<Transport>(Scheduler&, const Address&, Callback)>;

// What a Service talks to.
struct Backend {
  Target target;
  TransportFactory make_transport;
  bool plaintext = false;  // Known not to be encrypted.

  // For transports that look after their own connection: its state, from any thread.
  std::function<ConnectionState(bool connect)> own_state = {};
};

}  // namespace fanout::internal
