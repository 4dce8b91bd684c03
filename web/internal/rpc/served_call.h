#pragma once

#include <cstddef>
#include <exception>
#include <optional>

#include "fanout/loop/scope.h"
#include "fanout/web/internal/rpc/message_reader.h"
#include "fanout/web/internal/rpc/reply_writer.h"
#include "fanout/web/internal/rpc/rpc_route.h"

namespace fanout::web::internal {

// One RPC, from its middleware to its status. It lives on the stack of the request's coroutine.
class ServedCall final : RpcCall {
 public:
  ServedCall(const Pipeline& pipeline, const RpcRoute& route, const Dialect& dialect,
             Duration timeout);
  ServedCall(const ServedCall&) = delete;
  ServedCall& operator=(const ServedCall&) = delete;
  ~ServedCall();

  // Returns when the sink has had its last write or abort.
  PipelineResult run();

 private:
  void run_in_middleware();
  void run_handler();
  [[noreturn]] void fail_for_lack_of_time() const;
  PipelineResult fail(const std::exception_ptr& exception, const Headers& trailers);

  void start_reply();
  void add_middleware_headers(const Headers& headers);
  void keep_pace();

  const Request& request() const override { return pipeline_.request(); }
  const Metadata& metadata() override;
  void send_headers(Metadata headers) override;
  Metadata& trailers() override { return trailers_; }
  bool request_was_compressed() const override { return reader_.was_compressed(); }
  void compress_replies(bool compress) override { compress_ = compress; }
  bool read(google::protobuf::MessageLite& request) override;
  bool write(const google::protobuf::MessageLite& reply) override;

  const Pipeline& pipeline_;
  const RpcRoute& route_;
  const Dialect& dialect_;
  Sink& sink_;
  const bool is_late_;  // Its deadline passed before it began.
  Scope scope_;
  const TimePoint deadline_ = current_deadline();
  MessageReader reader_;
  ReplyWriter writer_;
  const Headers* middleware_headers_ = nullptr;  // While middleware runs.
  std::optional<Metadata> metadata_;
  Metadata trailers_;
  std::optional<bool> compress_;  // What the handler chose.
  bool has_read_only_request_ = false;
  bool has_sent_headers_ = false;
  std::size_t bytes_at_yield_ = 0;
};

}  // namespace fanout::web::internal
