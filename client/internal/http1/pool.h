#pragma once

// http1/ carries HTTP calls over HTTP/1.1: a pool of kept connections, each with one call at a
// time.

#include <absl/status/status.h>

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "fanout/client/internal/http1/connection.h"
#include "fanout/client/internal/wire/attempt_queue.h"
#include "fanout/client/internal/wire/connection_options.h"
#include "fanout/client/internal/wire/connectivity.h"
#include "fanout/client/internal/wire/transport.h"

namespace fanout::internal {

// The HTTP/1.1 connections to one address. Attempts wait in one queue, and at the end of each turn
// go to idle connections. For those that are left, more are dialled.
class Http1Pool final : public Transport, Http1Connection::Owner, AttemptQueue::Owner {
 public:
  Http1Pool(Scheduler& loop, Address address, std::shared_ptr<const ConnectionOptions> options,
            Callback changed);

  ConnectionState state() const override { return connectivity_.state(); }
  absl::Status last_error() const override { return connectivity_.last_error(); }
  void connect() override;
  Exchange* carry(Attempt& attempt) override;

  // Takes a connection that somebody else has opened, and on which nothing has been sent.
  void adopt(std::unique_ptr<Pipe> pipe);

 private:
  using Phase = Http1Connection::Phase;

  void request_flush() override;
  std::string queue_waits_for() const override;
  void connection_changed(Http1Connection& connection, Phase was,
                          const absl::Status& cause) override;
  void found_stale() override;

  void flush();
  void send_queued();
  std::size_t connections_wanted() const;
  Http1Connection& add_connection(std::unique_ptr<Pipe> open);

  Scheduler& loop_;
  const Address address_;
  const std::shared_ptr<const ConnectionOptions> options_;
  Connectivity connectivity_;
  AttemptQueue queue_{*this};
  std::vector<std::unique_ptr<Http1Connection>> connections_;

  // The last is used first. It is the least likely to have been closed, and the rest can expire.
  std::vector<Http1Connection*> idle_;
  Hook flush_job_{Callback::to<&Http1Pool::flush>(this)};
};

}  // namespace fanout::internal
