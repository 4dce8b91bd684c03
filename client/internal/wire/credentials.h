#pragma once

#include <absl/status/statusor.h>

#include <memory>

#include "fanout/base/hook.h"
#include "fanout/client/internal/wire/request_metadata.h"
#include "fanout/client/internal/wire/transport.h"
#include "fanout/client/service_options.h"
#include "fanout/loop/internal/context.h"

// Credentials are fetched as late as can be: once an attempt has its replica, and again if it then
// has to queue. So a token cannot expire while its call waits.
namespace fanout::internal {

// Where the credentials of one call come from.
struct CredentialSource {
  Scheduler& loop;
  Credentials function;
  MetadataRule rule;                 // For what the function gives.
  Context context;                   // The caller's, whose Locals the function may read.
  Duration limit = Duration::max();  // For one fetch. The call's deadline holds too.
};

// Whether the user has agreed to credentials on a connection that is not encrypted.
bool allows_plaintext_credentials(const ServiceOptions& options);

// Runs a call's Credentials as a coroutine, and checks what they give.
class CredentialFetch {
 public:
  using Result = absl::StatusOr<std::shared_ptr<const Metadata>>;

  // `done` runs on the loop, never from within start(), and may destroy this object.
  explicit CredentialFetch(Callback done) : done_(done) {}
  CredentialFetch(const CredentialFetch&) = delete;
  CredentialFetch& operator=(const CredentialFetch&) = delete;
  ~CredentialFetch() { abandon(); }

  // `head` must have a credential_source.
  void start(const CallHead& head);
  bool running() const { return running_ != nullptr; }

  // Cancels the coroutine, whose function may refer to what goes with the caller.
  void abandon();

  Result take_result() { return std::move(result_); }

 private:
  struct Running;

  void finish(Result result);
  void deliver();

  const Callback done_;
  std::shared_ptr<Running> running_;  // Shared with the coroutine.
  Result result_;
  Hook done_job_{Callback::to<&CredentialFetch::deliver>(this)};
};

}  // namespace fanout::internal
