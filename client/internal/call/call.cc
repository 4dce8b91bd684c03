#include "fanout/client/internal/call/call.h"

#include <absl/strings/cord.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <utility>

#include "fanout/base/text.h"
#include "fanout/client/internal/call/channel_set.h"
#include "fanout/client/internal/call/shared_calls.h"
#include "fanout/client/internal/wire/request_metadata.h"
#include "fanout/client/reply.h"
#include "fanout/loop/loop.h"
#include "fanout/loop/scope.h"
#include "fanout/proxy/internal/tracing/recorder.h"
#include "fanout/proxy/promise.h"

namespace fanout::internal {
namespace {

// Runs `credentials` as a coroutine of the current loop.
Handle fetch(const Credentials& credentials, std::string_view method, TimePoint deadline) {
  Promise<absl::StatusOr<Metadata>> promise;
  Handle result = Access::handle(promise.proxy());
  spawn([=, promise = std::move(promise)] {
    try {
      const Scope scope({.deadline = deadline});
      promise.set_value(credentials(method));
    } catch (...) {
      promise.set_value(absl::UnauthenticatedError(
          absl::StrCat("the credentials could not be had: ", current_error().what())));
    }
  });
  return result;
}

void append_part(std::string& key, std::string_view part) {
  absl::StrAppend(&key, part.size(), ":", to_absl(part));
}

}  // namespace

Call::Call(Binding binding, const CallSpec& spec, Request request, Context context,
           bool must_finish)
    : Operation(loop_for_calls(), spec.origin),
      binding_(std::move(binding)),
      spec_(spec),
      request_(std::move(request)),
      context_(std::move(context)),
      must_finish_(must_finish) {
  begin_span(
      context_.span,
      spec.shape == CallShape::kUnary ? Trace::Span::Kind::kCall : Trace::Span::Kind::kStream,
      spec.path.substr(1), binding_.channels.get());
  context_.span = {};
  // Counted here, so that a drain() that follows on this thread sees it.
  if (must_finish_) loop().pending_writes().add();
  if (!context_.locals) return;
  if (spec.effects == Effects::kNone) {
    shareable_ = spec.shape == CallShape::kUnary && !must_finish && SharedCalls::current();
    return;
  }
  for (auto calls = SharedCalls::current(); calls; calls = calls->outer()) calls->end();
}

void Call::start() {
  started_ = loop().now();
  channel_ = &binding_.channels->open(loop());
  channel_->loop().keep_spares();
  make_plan();
  if (!must_finish_ && context_.scope) {
    follows_scope_ = context_.scope->attach(scope_hook_);
    if (!follows_scope_) stop(Stop::kScopeCancelled);  // Which a finished client stream ignores.
    if (settling()) return;
  }
  if (!request_.deferred) return prepare();

  // The call's own timeout counts from sending, and yet no unary call may wait for ever.
  const Duration timeout =
      plan_.method->settings.limit(&CallOptions::timeout, binding_.options.get(), Duration::zero());
  const bool unbounded = context_.deadline() == kNever && spec_.shape == CallShape::kUnary;
  set_deadline(unbounded ? std::max<Duration>(timeout, kDefaultTimeout) : Duration::max());
  await(Stage::kArguments, request_.deferred->arguments());
}

void Call::make_plan() {
  plan_.method = &channel_->method(spec_.path);
  const MethodSettings& settings = plan_.method->settings;
  const CallOptions* own = binding_.options.get();
  Head& head = plan_.head;
  head.path = spec_.path;
  head.shape = spec_.shape;
  if (const auto* how = settings.find(&CallOptions::compression, own)) head.compression = *how;
  if (const auto* wait = settings.find(&CallOptions::wait_for_ready, own))
    head.wait_for_ready = *wait;
  head.max_receive_bytes =
      settings.limit(&CallOptions::max_receive_bytes, own, head.max_receive_bytes);
  head.max_metadata_bytes =
      settings.limit(&CallOptions::max_metadata_bytes, own, head.max_metadata_bytes);
  if (span()) head.span = &span();
  plan_.hash_key = settings.find(&CallOptions::hash_key, own);
  if (spec_.shape == CallShape::kUnary || spec_.shape == CallShape::kClientStream) {
    plan_.reply_prototype = spec_.reply_prototype;
    plan_.static_prototype = !spec_.owner;
  }
  if (spec_.effects == Effects::kSideEffects && !settings.declared_repeatable()) return;
  const CallOptions& repetition = *settings.repetition(own);
  if (repetition.retry) plan_.retry = &*repetition.retry;
  if (repetition.hedge && spec_.shape == CallShape::kUnary) plan_.hedge = &*repetition.hedge;
}

void Call::await(Stage stage, std::vector<Handle> handles) {
  stage_ = stage;
  inputs_left_ = handles.size();
  const std::span<Input> inputs = inputs_.emplace_back(handles.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i].source = std::move(handles[i]);
  watch(inputs);
}

void Call::input_settled(std::size_t index) {
  Handle input = std::move(inputs_.back()[index].source);
  if (stage_ == Stage::kSharedCall) {
    // The other call's deadline and cancellation are its own.
    const absl::Status status =
        input->failure() ? input->failure()->peek().status() : absl::Status();
    if (absl::IsCancelled(status) || absl::IsDeadlineExceeded(status)) return send();
    shared_ = input;
    result_.status = status;
    return settle_as(std::move(input));
  }
  if (const FailurePtr& failure = input->failure()) {
    // A cancellation is never reported, but a write that is lost to one must be.
    if (!must_finish_ || !absl::IsCancelled(failure->peek().status())) return fail(failure);
    return end_with(absl::CancelledError(
        absl::StrCat("not sent, since what it needed was cancelled: ", failure->read().what())));
  }
  if (stage_ == Stage::kCredentials) {
    auto credentials = take_value<absl::StatusOr<Metadata>>(*input);
    const absl::Status status =
        credentials.ok() ? check_request_metadata(*credentials, plan_.head.max_metadata_bytes)
                         : credentials.status();
    if (!status.ok()) return end_with(status);
    plan_.head.credentials = std::make_shared<const Metadata>(*std::move(credentials));
    return send_or_share();
  }
  if (--inputs_left_ > 0) return;
  request_ = request_.deferred->complete();
  started_ = loop().now();
  prepare();
}

void Call::prepare() {
  set_deadline(plan_.method->settings.timeout(
      binding_.options.get(), spec_.shape == CallShape::kUnary, context_.deadline()));
  absl::Status status = request_.status;
  status.Update(check_request_size(request_.bytes.size()));
  if (!status.ok()) return end_with(status);
  gather_metadata();
  if (const auto& metadata = plan_.head.metadata) {
    status = check_request_metadata(*metadata, plan_.head.max_metadata_bytes);
    if (!status.ok()) return end_with(status);
  }
  authenticate();
}

absl::Status Call::check_request_size(std::size_t bytes) const {
  const std::size_t limit =
      plan_.method->settings.limit(&CallOptions::max_send_bytes, binding_.options.get(), SIZE_MAX);
  return bytes > limit ? too_large("request of", bytes, "max_send_bytes", limit) : absl::Status();
}

void Call::gather_metadata() {
  plan_.head.metadata = context_.metadata();
  const Metadata& of_service = plan_.method->settings.code().metadata;
  const bool has_own = binding_.options && !binding_.options->metadata.empty();
  const auto& interceptors = channel_->config().options.interceptors;
  if (of_service.empty() && !has_own && interceptors.empty()) return;

  auto metadata = std::make_shared<Metadata>(of_service);
  if (plan_.head.metadata) metadata->override_with(*plan_.head.metadata);
  if (has_own) metadata->override_with(binding_.options->metadata);
  Context context = context_;
  const PlainHandler handler(loop(), context);
  try {
    for (; interceptors_passed_ < interceptors.size(); ++interceptors_passed_) {
      interceptors[interceptors_passed_]->before(spec_.path, *metadata);
    }
  } catch (...) {
    result_.status = current_error().status();
    throw;
  }
  plan_.head.metadata = std::move(metadata);
}

void Call::authenticate() {
  const Credentials& credentials = binding_.options && binding_.options->credentials
                                       ? binding_.options->credentials
                                       : plan_.method->settings.code().credentials;
  if (!credentials) return send_or_share();
  if (channel_->config().backend.plaintext) {
    return end_with(absl::UnauthenticatedError(
        "credentials are never sent in plaintext; set ServiceOptions::security to fanout::Tls"));
  }
  Context context = context_;
  const PlainHandler handler(loop(), context);
  await(Stage::kCredentials, {fetch(credentials, spec_.path, plan_.head.deadline)});
}

void Call::send_or_share() {
  Handle self = shareable_ ? another_handle() : Handle();
  if (!self) return send();
  Context context = context_;
  const PlainHandler handler(loop(), context);
  Handle earlier = SharedCalls::current()->share(sharing_key(), self, binding_.channels);
  self = {};
  earlier ? await(Stage::kSharedCall, {std::move(earlier)}) : send();
}

std::string Call::sharing_key() const {
  std::string key = absl::StrCat(absl::Hex(channel_), ":", absl::Hex(spec_.reply_prototype), ":",
                                 plan_.head.max_receive_bytes, ":");
  append_part(key, spec_.path);
  append_part(key, request_.bytes);
  append_part(key, plan_.hash_key != nullptr ? *plan_.hash_key : "");
  for (const auto& metadata : {plan_.head.metadata, plan_.head.credentials}) {
    if (!metadata) continue;
    for (const auto& [name, value] : *metadata) {
      append_part(key, name);
      append_part(key, value);
    }
  }
  return key;
}

void Call::send() {
  stage_ = Stage::kDispatch;
  if (plan_.head.deadline <= started_) return expire();
  dispatch_.start(*channel_);
}

void Call::set_deadline(Duration timeout) {
  plan_.head.deadline = std::min(context_.deadline(), after(started_, timeout));
  if (plan_.head.deadline != kNever) loop().set_timer(deadline_timer_, plan_.head.deadline);
}

void Call::insist_on_finishing() {
  must_finish_ = true;
  if (plan_.head.deadline != kNever) return;
  set_deadline(loop().now() - started_ + kDefaultTimeout);
}

void Call::expire() {
  std::string progress = dispatch_.progress();
  if (stage_ == Stage::kArguments) progress = "while the call waited for its arguments";
  if (stage_ == Stage::kCredentials) progress = "while the call waited for its credentials";
  if (stage_ == Stage::kSharedCall) progress = "while the call waited for an identical one";
  const auto allowed = std::chrono::round<std::chrono::microseconds>(
      std::max(plan_.head.deadline, started_) - started_);
  end_with(absl::DeadlineExceededError(
      absl::StrCat("the deadline passed after ", to_string(allowed), " ", progress)));
}

void Call::stop(Stop reason) {
  if (must_finish_ && (reason == Stop::kAbandoned || reason == Stop::kScopeCancelled)) return;
  const absl::Status status = absl::CancelledError(
      reason == Stop::kShutdown ? "the call's loop was shut down" : "the call was cancelled");
  // A write that is cut short unasked must not go unnoticed.
  if (must_finish_ && reason == Stop::kShutdown) return end_with(status);
  dispatch_.abort(status);
  result_.status = status;
  fail(Failure::expected(error()));
}

void Call::end_with(const absl::Status& status) {
  dispatch_.abort(status);
  result_.status = status;
  dispatch_ended();
}

void Call::dispatch_ended() {
  if (!result_.status.ok()) {
    if (const auto details = result_.trailers.get("grpc-status-details-bin")) {
      result_.status.SetPayload(kRichStatusPayload, absl::Cord(to_absl(*details)));
    }
    return fail(Failure::of(error(), origin()));
  }
  static Nothing nothing;
  succeed(result_.reply ? static_cast<void*>(result_.reply.get()) : &nothing);
}

Error Call::error() const {
  const std::string& peer =
      result_.peer.empty() ? binding_.channels->config().backend.target.name : result_.peer;
  return Error(result_.status, absl::StrCat(to_absl(spec_.path.substr(1)), " at ", peer),
               result_.maybe_executed);
}

void Call::tell_interceptors() {
  const CallSummary summary{spec_.path,       result().peer,     result_.status,
                            result().headers, result().trailers, loop().now() - started_,
                            result_.attempts};
  const PlainHandler handler(loop(), context_);
  const auto& interceptors = channel_->config().options.interceptors;
  while (interceptors_passed_ > 0) interceptors[--interceptors_passed_]->after(summary);
}

void Call::clean_up() {
  deadline_timer_.cancel();
  if (dispatch_.under_way()) dispatch_.abort(absl::UnknownError("an exception ended the call"));
  if (follows_scope_) context_.scope->detach(scope_hook_);
  if (interceptors_passed_ > 0) tell_interceptors();
  if (MethodMetrics* metrics =
          plan_.method != nullptr ? plan_.method->metrics(spec_.path) : nullptr) {
    metrics->call_ended(final_code(), loop().now() - started_);
  }
  if (must_finish_) {
    // Whoever drains the loop may next shut down the trace's observers.
    if (span()) span().recorder->end(span().index, final_code());
    loop().pending_writes().remove();
  }
  spares::give_back(std::move(request_.bytes));
  request_.deferred.reset();
  plan_.head.metadata = plan_.head.credentials = nullptr;
  context_ = {};
  binding_ = {};
}

Handle start_call(const Binding& binding, const CallSpec& spec, Request request) {
  const bool must_finish = spec.effects != Effects::kNone;
  return (new Call(binding, spec, std::move(request), current_context(), must_finish))->launch();
}

void start_detached_call(const Binding& binding, const CallSpec& spec, Request request) {
  (new Call(binding, spec, std::move(request), current_context().detached(), true))->launch();
}

}  // namespace fanout::internal
