#include <algorithm>
#include <utility>

#include "fanout/client/internal/call/dispatch.h"
#include "fanout/proxy/internal/tracing/recorder.h"

namespace fanout::internal {
namespace {

// A server that passes a call over this often is not merely recycling its connections.
constexpr int kMostTimesPassedOver = 10;

}  // namespace

void Dispatch::Try::begin() { dispatch_.channel_->replicas().pick(*this); }

void Dispatch::Try::stop(absl::StatusCode code) {
  dispatch_.channel_->replicas().withdraw(*this);
  if (exchange_ == nullptr) return;
  parser_.reset();
  const bool sent = std::exchange(exchange_, nullptr)->cancel();
  dispatch_.result_.maybe_executed |= sent;
  leave_endpoint(code, /*blameless=*/!sent);
}

void Dispatch::Try::leave_endpoint(absl::StatusCode code, bool blameless) {
  if (head().span != nullptr) trace(code, endpoint_->peer());
  // How long a stream lasts says nothing of its replica.
  endpoint_->attempt_ended(blameless ? absl::StatusCode::kCancelled : code,
                           head().shape == CallShape::kUnary ? started_ : kNever);
}

void Dispatch::Try::trace(absl::StatusCode code, std::string_view peer) {
  const SpanRef& span = *head().span;
  const TimePoint time = now();
  span.recorder->add(Trace::Attempt{span.index, code, std::string(peer), std::min(started_, time),
                                    time, std::exchange(request_bytes_, 0),
                                    std::exchange(reply_bytes_, 0)});
}

Preference Dispatch::Try::preference() const {
  return {dispatch_.plan_.hash_key, dispatch_.tried_};
}

void Dispatch::Try::picked(Endpoint& endpoint) {
  const ServiceOptions& options = dispatch_.channel_->config().options;
  endpoint_ = &endpoint;
  exchange_ = endpoint.start(*this);
  if (exchange_ == nullptr) {
    return refused(queue_full("a stream", options.max_queued_calls), endpoint.peer());
  }
  if (dispatch_.plan_.hedge != nullptr || head().span != nullptr ||
      options.balancing == Balancing::kPowerOfTwoChoices) {
    started_ = now();
  }
  if (dispatch_.plan_.hedge == nullptr) return;
  dispatch_.tried_.push_back(&endpoint);
  dispatch_.plan_hedge();
}

void Dispatch::Try::refused(absl::Status status, std::string_view peer) {
  if (head().span != nullptr) trace(status.code(), peer);
  dispatch_.try_failed(*this, {std::move(status), Reach::kNotStarted}, peer);
}

Outgoing Dispatch::Try::next_outgoing() {
  const Outgoing outgoing = dispatch_.owner_.next_outgoing();
  if (outgoing.message) request_bytes_ += outgoing.message->size();
  return outgoing;
}

void Dispatch::Try::headers_received(Metadata headers) {
  // A copy that has begun to answer may still fail, and then the first attempt must not suffer.
  if (number_ == 0 || dispatch_.plan_.hedge == nullptr) dispatch_.repeats_over_ = true;
  headers_ = std::move(headers);
  if (dispatch_.plan_.reply_prototype == nullptr) dispatch_.owner_.headers_received(headers_);
}

absl::Status Dispatch::Try::message_received(WireMessage message) {
  reply_bytes_ += message.bytes.size();
  const google::protobuf::MessageLite* prototype = dispatch_.plan_.reply_prototype;
  if (prototype == nullptr) {
    dispatch_.owner_.message_received(message);
    return {};
  }
  if (reply_) return absl::UnimplementedError("the server sent several replies, not one");
  // A compressed message does not tell how large a spare it would leave.
  reply_ = dispatch_.plan_.static_prototype && message.compression == Compression::kNone
               ? spares::take_message(*prototype, message.bytes.size())
               : spares::MessagePtr(prototype->New());
  return parse_reply(message, head().max_receive_bytes, *reply_);
}

PieceSink* Dispatch::Try::message_begun(std::string_view start, std::size_t size) {
  const Plan& plan = dispatch_.plan_;
  if (plan.reply_prototype == nullptr || !plan.static_prototype || reply_ ||
      !ReplyParser::suits(*plan.reply_prototype, start, size)) {
    return nullptr;
  }
  spares::MessagePtr reply = spares::take_message(*plan.reply_prototype, size);
  parser_ = ReplyParser::make(dispatch_.channel_->loop(), *reply, size);
  if (!parser_) return nullptr;
  reply_ = std::move(reply);
  reply_bytes_ += size;
  return parser_.get();
}

void Dispatch::Try::ended(Outcome outcome) {
  exchange_ = nullptr;
  parser_.reset();
  if (outcome.status.ok() && dispatch_.plan_.reply_prototype != nullptr && !reply_) {
    outcome.status = absl::UnimplementedError("the server ended the call without a reply");
  }
  const bool blameless = outcome.reach == Reach::kNotSent || outcome.reach == Reach::kPassedOver;
  leave_endpoint(outcome.status.code(), blameless);
  if (outcome.status.ok()) return dispatch_.try_succeeded(*this, std::move(outcome));
  if (dispatch_.plan_.hedge == nullptr && !blameless) dispatch_.tried_.push_back(endpoint_);
  if (may_resend(outcome.reach)) return begin();
  dispatch_.try_failed(*this, std::move(outcome), endpoint_->peer());
}

// What provably never ran is sent again whatever its effects, and takes no token.
bool Dispatch::Try::may_resend(Reach reach) {
  if (!dispatch_.owner_.can_resend()) return false;
  if (reach == Reach::kPassedOver) return times_passed_over_++ < kMostTimesPassedOver;
  if (reach == Reach::kRefused) return !std::exchange(was_refused_, true);
  return reach == Reach::kNotSent;
}

}  // namespace fanout::internal
