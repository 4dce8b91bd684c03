#include "fanout/client/internal/call/call.h"

#include <absl/strings/cord.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "fanout/base/ascii.h"
#include "fanout/base/text.h"
#include "fanout/client/internal/call/channel_set.h"
#include "fanout/client/internal/call/plan.h"
#include "fanout/client/internal/call/shared_calls.h"
#include "fanout/client/internal/wire/credentials.h"
#include "fanout/client/reply.h"
#include "fanout/loop/internal/scope_state.h"
#include "fanout/loop/internal/waiter.h"
#include "fanout/proxy/internal/failure.h"

namespace fanout::internal {

struct Call::Arguments {
  explicit Arguments(std::vector<Handle> handles) : inputs(handles.size()), left(handles.size()) {
    for (std::size_t i = 0; i < handles.size(); ++i) inputs[i].source = std::move(handles[i]);
  }

  std::vector<Input> inputs;
  std::size_t left;  // That have not settled.
};

// For a read that is made under a Deduplicate.
struct Call::Sharing {
  Sharing(Call& call, std::shared_ptr<SharedCalls> calls)
      : calls(std::move(calls)),
        credentials(Callback::to<&Call::sharing_credentials_fetched>(&call)) {}

  std::shared_ptr<SharedCalls> calls;
  CredentialFetch credentials;  // They are part of the key, and so are needed early.
  Input awaited;                // The identical call, while this waits for it.
  Handle followed;              // The same, once this has taken its result.
};

Call::Call(Binding binding, CallSpec spec, Request&& request, Context context, Lifetime lifetime)
    : Operation(loop_for_calls(), spec.origin),
      binding_(std::move(binding)),
      spec_(std::move(spec)),
      request_(std::move(request)),
      context_(std::move(context)),
      lifetime_(lifetime) {
  const bool is_unary = spec_.shape == CallShape::kUnary;
  begin_span(context_.span, is_unary ? Trace::Span::Kind::kCall : Trace::Span::Kind::kStream,
             spec_.name(), binding_.channels.get(),
             /*has_side_effects=*/spec_.effects != Effects::kNone);
  context_.span = {};
  // Counted here, so that a drain() that follows on this thread sees it.
  if (lifetime_ == Lifetime::kToTheEnd) loop().pending_writes().add();
  if (!context_.locals) return;  // A Deduplicate is a Local.
  if (spec_.effects != Effects::kNone) {
    SharedCalls::end_all();
  } else if (is_unary && lifetime_ == Lifetime::kWhileWanted && SharedCalls::current()) {
    sharing_ = std::make_unique<Sharing>(*this, SharedCalls::current());
  }
}

Call::~Call() = default;

const Result& Call::result() const {
  return sharing_ && sharing_->followed ? static_cast<Call&>(*sharing_->followed).result()
                                        : result_;
}

void Call::start() {
  started_ = loop().now();
  loop().keep_spares();
  channel_ = &binding_.channels->open(loop());
  make_plan(plan_, channel_->method(spec_.path), spec_, binding_.options.get());
  if (span()) plan_.head.span = &span();
  if (lifetime_ == Lifetime::kWhileWanted && context_.scope) {
    follows_scope_ = context_.scope->attach(scope_hook_);
    if (!follows_scope_) stop(Stop::kScopeCancelled);  // Which a finished client stream ignores.
    if (settling()) return;
  }
  if (request_.deferred) return await_arguments();
  prepare();
}

void Call::input_settled(std::size_t index) {
  if (stage_ == Stage::kArguments) return argument_settled(index);
  shared_call_settled();
}

void Call::await_arguments() {
  // The call's own timeout counts from sending, and yet no unary call may wait for ever.
  const Duration timeout =
      settings().limit(&CallOptions::timeout, binding_.options.get(), Duration::zero());
  const bool unbounded = scope_deadline_ == kNever && spec_.shape == CallShape::kUnary;
  set_deadline(unbounded ? std::max<Duration>(timeout, kDefaultTimeout) : Duration::max());
  arguments_ = std::make_unique<Arguments>(request_.deferred->arguments());
  watch(arguments_->inputs);
}

void Call::argument_settled(std::size_t index) {
  const Handle argument = std::move(arguments_->inputs[index].source);
  if (const FailurePtr& failure = argument->failure()) {
    // A cancellation is never reported, but a write that is lost to one must be.
    if (lifetime_ == Lifetime::kWhileWanted || !absl::IsCancelled(failure->peek().status())) {
      return fail(failure);
    }
    return end_with(absl::CancelledError(
        absl::StrCat("not sent, since what it needed was cancelled: ", failure->read().what())));
  }
  if (--arguments_->left > 0) return;
  request_ = request_.deferred->complete();
  started_ = loop().now();
  prepare();
}

void Call::prepare() {
  stage_ = Stage::kDispatch;
  set_deadline(settings().timeout(binding_.options.get(), spec_.shape == CallShape::kUnary,
                                  scope_deadline_));
  plan_.head.http = std::move(request_.http);
  absl::Status status = request_.status;
  if (status.ok()) status = check_request_size(request_.bytes.size());
  if (status.ok()) status = gather_metadata();
  if (status.ok()) status = choose_credentials();
  if (!status.ok()) return end_with(status);
  if (sharing_) return begin_sharing();
  send();
}

absl::Status Call::check_request_size(std::size_t bytes) const {
  const std::size_t limit =
      settings().limit(&CallOptions::max_send_bytes, binding_.options.get(), SIZE_MAX);
  return bytes > limit ? too_large("request of", bytes, "max_send_bytes", limit) : absl::Status();
}

absl::Status Call::gather_metadata() {
  const Metadata& of_service = settings().code().metadata;
  const Metadata* own = binding_.options ? &binding_.options->metadata : nullptr;
  const auto& interceptors = channel_->config().options.interceptors;
  MetadataMerger& merger = channel_->metadata_merger();
  std::shared_ptr<const Metadata>& metadata = plan_.head.metadata;
  metadata = context_.metadata();
  if (const auto& keys = channel_->config().options.forwarded_metadata) {
    metadata = merger.select(metadata, *keys);
    plan_.head.forwards_trace = span() && std::ranges::any_of(*keys, [](const std::string& key) {
                                  return ascii::equal_ignoring_case(key, "traceparent");
                                });
  }
  if (!of_service.empty() || (own != nullptr && !own->empty()) || !interceptors.empty()) {
    metadata = merger.merge(of_service, metadata, own, [&](Metadata& merged) {
      // A copy, so that the Locals that an interceptor sets do not last.
      Context context = context_;
      const PlainHandler handler(loop(), context);
      try {
        interceptors_.before(interceptors, spec_.path, merged);
      } catch (...) {
        result_.status = current_error().status();  // For the interceptors that it has passed.
        throw;
      }
    });
  }
  if (!metadata) return {};
  return merger.check(metadata, plan_.head.max_metadata_bytes, metadata_rules_of(plan_.head));
}

absl::Status Call::choose_credentials() {
  const Credentials& function = binding_.options && binding_.options->credentials
                                    ? binding_.options->credentials
                                    : settings().code().credentials;
  if (!function) return {};
  const Config& config = channel_->config();
  if (config.backend.plaintext && !allows_plaintext_credentials(config.options)) {
    return absl::UnauthenticatedError(
        "credentials are not sent in plaintext; set ServiceOptions::security to fanout::Tls, or "
        "for a sidecar on this host to fanout::Plaintext{.allow_credentials = true}");
  }
  plan_.head.credential_source =
      std::make_shared<const CredentialSource>(CredentialSource{loop(), function, context_});
  return {};
}

void Call::begin_sharing() {
  if (!plan_.head.credential_source) return share();
  stage_ = Stage::kSharingKey;
  sharing_->credentials.start(plan_.head);
}

void Call::sharing_credentials_fetched() {
  CredentialFetch::Result credentials = sharing_->credentials.take_result();
  if (!credentials.ok()) return end_with(credentials.status());
  // An attempt that starts right now uses these. Any later one fetches its own.
  const Reference keep(*this);
  plan_.head.credentials = *std::move(credentials);
  share();
  plan_.head.credentials = nullptr;
}

void Call::share() {
  Handle self = another_handle();
  if (!self) return send();  // Its last proxy has gone, and it is about to be stopped.
  Handle earlier = sharing_->calls->share(sharing_key(*channel_, plan_, request_.bytes), self,
                                          binding_.channels);
  self = {};
  if (!earlier) return send();
  stage_ = Stage::kSharedCall;
  sharing_->awaited.source = std::move(earlier);
  watch({&sharing_->awaited, 1});
}

void Call::shared_call_settled() {
  Handle other = std::move(sharing_->awaited.source);
  const absl::Status status = other->failure() ? other->failure()->peek().status() : absl::Status();
  // The other call's deadline and cancellation are its own.
  if (absl::IsCancelled(status) || absl::IsDeadlineExceeded(status)) return send();
  sharing_->followed = other;
  result_.status = status;
  settle_as(std::move(other));
}

void Call::send() {
  stage_ = Stage::kDispatch;
  if (plan_.head.deadline <= started_) return expire();
  dispatch_.start(*channel_);
}

void Call::set_deadline(Duration timeout) {
  plan_.head.deadline = std::min(scope_deadline_, after(started_, timeout));
  if (plan_.head.deadline != kNever) loop().set_timer(deadline_timer_, plan_.head.deadline);
}

void Call::ensure_deadline() {
  if (plan_.head.deadline == kNever) set_deadline(loop().now() - started_ + kDefaultTimeout);
}

// Completes "the deadline passed ...".
std::string Call::progress() const {
  std::string awaited;
  if (stage_ == Stage::kArguments) awaited = "its arguments";
  if (stage_ == Stage::kSharingKey) awaited = "its credentials";
  if (stage_ == Stage::kSharedCall) awaited = "an identical one";
  if (const Exchange* exchange = dispatch_.exchange()) awaited = exchange->waiting_for();
  return awaited.empty() ? dispatch_.progress() : "while the call waited for " + awaited;
}

WaitDescription Call::describe() const {
  if (!binding_.channels) return {};  // It has ended, and is about to say so.
  return {absl::StrCat("the call ", name_and_peer()), plan_.head.deadline};
}

void Call::expire() {
  const auto allowed = std::chrono::round<std::chrono::microseconds>(
      std::max(plan_.head.deadline, started_) - started_);
  end_with(absl::DeadlineExceededError(
      absl::StrCat("the deadline passed after ", to_string(allowed), " ", progress())));
}

void Call::stop(Stop reason) {
  const bool to_the_end = lifetime_ == Lifetime::kToTheEnd;
  if (to_the_end && (reason == Stop::kAbandoned || reason == Stop::kScopeCancelled)) return;
  const absl::Status status = absl::CancelledError(
      reason == Stop::kShutdown ? "the call's loop was shut down" : "the call was cancelled");
  // A write that is cut short unasked must not go unnoticed.
  if (to_the_end && reason == Stop::kShutdown) return end_with(status);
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
    // A read that fails along with its page is not worth a line in the log. A write always is.
    const bool is_read = lifetime_ == Lifetime::kWhileWanted && spec_.effects == Effects::kNone;
    return fail(Failure::of(error(), origin(), is_read ? context_.scope : nullptr));
  }
  static Nothing nothing;
  succeed(result_.reply ? static_cast<void*>(result_.reply.get()) : &nothing);
}

std::string Call::name_and_peer() const {
  std::string_view peer = dispatch_.peer();
  if (peer.empty()) peer = result_.peer;
  if (peer.empty()) peer = binding_.channels->config().backend.target.name;
  return absl::StrCat(to_absl(spec_.name()), " at ", to_absl(peer));
}

Error Call::error() const { return Error(result_.status, name_and_peer(), result_.maybe_executed); }

void Call::tell_interceptors() {
  const CallSummary summary{spec_.path,       result().peer,     result_.status,
                            result().headers, result().trailers, loop().now() - started_,
                            result_.attempts};
  const PlainHandler handler(loop(), context_);
  interceptors_.after(channel_->config().options.interceptors, summary);
}

// Lets go of all but the result, since a proxy may be kept for long.
void Call::clean_up() {
  deadline_timer_.cancel();
  if (dispatch_.under_way()) dispatch_.abort(absl::UnknownError("an exception ended the call"));
  if (follows_scope_) context_.scope->detach(scope_hook_);
  if (sharing_) {
    sharing_->credentials.abandon();
    sharing_->calls = nullptr;
  }
  if (interceptors_.entered()) tell_interceptors();
  if (MethodMetrics* metrics =
          plan_.method != nullptr ? plan_.method->metrics(spec_.path) : nullptr) {
    metrics->call_ended(final_code(), loop().now() - started_);
  }
  if (lifetime_ == Lifetime::kToTheEnd) loop().pending_writes().remove();
  spares::give_back(std::move(request_.bytes));
  request_.deferred.reset();
  plan_.head.http = nullptr;
  plan_.head.metadata = nullptr;
  plan_.head.credential_source = nullptr;
  context_ = {};
  binding_ = {};
}

Handle start_call(const Binding& binding, CallSpec spec, Request&& request) {
  const Call::Lifetime lifetime = Call::lifetime_for(spec.effects);
  return (new Call(binding, std::move(spec), std::move(request), current_context(), lifetime))
      ->launch();
}

void start_detached_call(const Binding& binding, CallSpec spec, Request&& request) {
  (new Call(binding, std::move(spec), std::move(request), current_context().detached(),
            Call::Lifetime::kToTheEnd))
      ->launch();
}

}  // namespace fanout::internal
