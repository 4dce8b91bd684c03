#include "fanout/client/internal/call/deduplication.h"

#include <absl/strings/str_cat.h>

#include <string>
#include <utility>

#include "fanout/base/text.h"
#include "fanout/proxy/internal/failure.h"

namespace fanout::internal {
namespace {

void append_part(std::string& key, std::string_view part) {
  absl::StrAppend(&key, part.size(), ":", to_absl(part));
}

// All that must be equal for two calls to share a result.
std::string sharing_key(const Channel& channel, const CallSpec& spec, const Plan& plan,
                        const EncodedRequest& request) {
  std::string key = absl::StrCat(absl::Hex(&channel), ":", absl::Hex(spec.reply_type), ":",
                                 plan.head.max_receive_bytes, ":");
  append_part(key, plan.head.path);
  append_part(key, request.subject);
  append_part(key, request.bytes);
  append_part(key, plan.hash_key != nullptr ? *plan.hash_key : "");
  for (const auto& metadata : {plan.head.metadata, plan.head.credentials}) {
    if (!metadata) continue;
    for (const auto& [name, value] : *metadata) {
      append_part(key, name);
      append_part(key, value);
    }
  }
  return key;
}

}  // namespace

Call::Deduplication::Deduplication(Call& call, std::shared_ptr<SharedCalls> calls)
    : call_(call), calls_(std::move(calls)) {}

// Calls are identical only if their credentials are, so those are fetched earlier than usual.
void Call::Deduplication::start() {
  if (!call_.plan_.head.credential_source) return follow_or_lead();
  waiting_for_ = "its credentials";
  credentials_.start(call_.plan_.head);
}

void Call::Deduplication::credentials_fetched() {
  CredentialFetch::Result credentials = credentials_.take_result();
  if (!credentials.ok()) return call_.end_with(credentials.status());
  // An attempt that starts right now uses these. Any later one fetches its own.
  const Reference keep(call_);
  call_.plan_.head.credentials = *std::move(credentials);
  follow_or_lead();
  call_.plan_.head.credentials = nullptr;
}

void Call::Deduplication::follow_or_lead() {
  Handle self = call_.another_handle();
  if (!self) return send();  // Its last proxy has gone, and it is about to be stopped.
  Handle earlier =
      calls_->share(sharing_key(*call_.channel_, call_.spec_, call_.plan_, call_.request_), self,
                    call_.binding_.channels);
  self = {};
  if (!earlier) return send();
  waiting_for_ = "an identical one";
  leader_.source = std::move(earlier);
  call_.watch({&leader_, 1});
}

void Call::Deduplication::leader_settled() {
  Handle leader = std::move(leader_.source);
  const FailurePtr& failure = leader->failure();
  const absl::Status status = failure ? failure->peek().status() : absl::Status();
  // The other call's deadline and cancellation are its own.
  if (absl::IsCancelled(status) || absl::IsDeadlineExceeded(status)) return send();
  followed_ = leader;
  call_.result_.status = status;
  call_.settle_as(std::move(leader));
}

void Call::Deduplication::send() {
  waiting_for_ = {};
  call_.send();
}

void Call::Deduplication::clean_up() {
  credentials_.abandon();
  calls_ = nullptr;
}

}  // namespace fanout::internal
