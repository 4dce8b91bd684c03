#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "fanout/base/spares.h"
#include "fanout/client/internal/call/dispatch.h"
#include "fanout/client/internal/call/start.h"
#include "fanout/loop/internal/context.h"
#include "fanout/proxy/internal/operation.h"

namespace fanout::internal {

// One call, from the caller's side: it waits for its arguments, passes the interceptors, gets its
// credentials, and is then dispatched, all under one deadline. By itself it is unary.
class Call : public Operation, public spares::Allocated, protected Dispatch::Owner {
 public:
  // On the caller's thread. `must_finish` is for writes: see Service::async.
  Call(Binding binding, const CallSpec& spec, Request request, Context context, bool must_finish);

  // Once ready.
  const Result& result() const { return shared_ ? static_cast<Call&>(*shared_).result() : result_; }

 protected:
  const CallSpec& spec() const { return spec_; }
  const Plan& plan() const { return plan_; }
  Dispatch& dispatch() { return dispatch_; }

  // From now on only cancel() and a deadline stop the call. It gets one if it has none. The caller
  // has counted it among the loop's pending writes.
  void insist_on_finishing();

  // Fails the call with an error that names it.
  void end_with(const absl::Status& status);
  absl::Status check_request_size(std::size_t bytes) const;

  void stop(Stop reason) override;
  void clean_up() override;
  Outgoing next_outgoing() override { return {request_.bytes, true}; }
  bool can_resend() const override { return true; }
  void headers_received(const Metadata& /*headers*/) override {}
  void message_received(WireMessage /*message*/) override {}

 private:
  // What the call is waiting for.
  enum class Stage : std::uint8_t { kArguments, kCredentials, kSharedCall, kDispatch };

  void start() final;
  void input_settled(std::size_t index) final;
  void dispatch_ended() final;
  std::span<const std::byte> footprint() const final { return std::as_bytes(std::span(this, 1)); }
  TimePoint remote_deadline() const final { return remote_deadline_; }

  void await(Stage stage, std::vector<Handle> handles);
  void make_plan();
  void prepare();
  void gather_metadata();
  void authenticate();
  void send_or_share();
  void send();
  std::string sharing_key() const;
  void set_deadline(Duration timeout);
  void expire();
  void scope_cancelled() { request_stop(Stop::kScopeCancelled); }
  Error error() const;
  void tell_interceptors();

  Binding binding_;
  const CallSpec spec_;
  Request request_;
  Context context_;
  const TimePoint remote_deadline_ = Scheduler::current() == &loop() ? kNever : context_.deadline();
  Handle shared_;  // The identical call whose result this took.
  Channel* channel_ = nullptr;
  Plan plan_;
  Result result_;
  Dispatch dispatch_{*this, plan_, result_};
  std::vector<std::vector<Input>> inputs_;  // Of each stage that has had some.
  std::size_t inputs_left_ = 0;
  std::size_t interceptors_passed_ = 0;
  TimePoint started_;
  Stage stage_ = Stage::kArguments;
  bool must_finish_;
  bool follows_scope_ = false;
  bool shareable_ = false;
  Timer deadline_timer_{Callback::to<&Call::expire>(this)};
  Hook scope_hook_{Callback::to<&Call::scope_cancelled>(this)};
};

}  // namespace fanout::internal
