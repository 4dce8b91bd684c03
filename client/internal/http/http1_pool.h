#pragma once

#include <absl/status/status.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "fanout/client/internal/http/http1_connection.h"
#include "fanout/client/internal/wire/attempt_queue.h"
#include "fanout/client/internal/wire/connection_options.h"
#include "fanout/client/internal/wire/connectivity.h"
#include "fanout/client/internal/wire/transport.h"

namespace fanout::internal {

// The HTTP/1.1 connections to one address. Attempts wait in their method's lane, and at the end of
// each turn go to idle connections, oldest first. For those that are left, more are dialled.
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
  MethodLane* oldest_lane();
  std::size_t queued() const;
  std::size_t unused_connections() const;
  std::size_t allowance(const MethodLane& lane) const;
  std::size_t claims() const;
  std::size_t connections_wanted() const;
  Http1Connection& add_connection(std::unique_ptr<Pipe> open);

  Scheduler& loop_;
  const Address address_;
  const std::shared_ptr<const ConnectionOptions> options_;
  Connectivity connectivity_;
  std::map<std::string, MethodLane, std::less<>> lanes_;
  std::vector<MethodLane*> sendable_;  // During send_queued().
  std::uint64_t arrivals_ = 0;
  std::vector<std::unique_ptr<Http1Connection>> connections_;

  // The last is used first. It is the least likely to have been closed, and the rest can expire.
  std::vector<Http1Connection*> idle_;
  Hook flush_job_{Callback::to<&Http1Pool::flush>(this)};
};

}  // namespace fanout::internal
