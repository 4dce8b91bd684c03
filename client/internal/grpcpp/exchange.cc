#include "fanout/client/internal/grpcpp/exchange.h"

#include <grpcpp/security/credentials.h>

#include <atomic>
#include <utility>

#include "fanout/client/internal/grpc/messages.h"
#include "fanout/client/internal/wire/request_metadata.h"
#include "fanout/loop/internal/scheduler.h"

namespace fanout::internal {
namespace {

// As call credentials, which grpc++ refuses to send on an insecure channel.
class FixedCredentials final : public grpc::MetadataCredentialsPlugin {
 public:
  explicit FixedCredentials(const Metadata& metadata)
      : entries_(metadata.begin(), metadata.end()) {}

  bool IsBlocking() const override { return false; }
  grpc::Status GetMetadata(grpc::string_ref /*url*/, grpc::string_ref /*method*/,
                           const grpc::AuthContext& /*context*/,
                           std::multimap<std::string, std::string>* metadata) override {
    *metadata = entries_;
    return grpc::Status::OK;
  }

 private:
  const std::multimap<std::string, std::string> entries_;
};

void fill_context(grpc::ClientContext& context, const Attempt& attempt,
                  bool plaintext_credentials) {
  const CallHead& head = attempt.head();
  // The call's own timer comes first, and says more.
  if (head.deadline != kNever) {
    context.set_deadline(
        gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                     gpr_time_from_nanos(std::chrono::nanoseconds(head.deadline - now()).count(),
                                         GPR_TIMESPAN)));
  }
  context.set_wait_for_ready(head.wait_for_ready);
  if (head.compression != Compression::kNone) {
    context.set_compression_algorithm(
        head.compression == Compression::kGzip ? GRPC_COMPRESS_GZIP : GRPC_COMPRESS_DEFLATE);
  }
  if (const int previous = attempt.previous_attempts(); previous > 0) {
    context.AddMetadata("grpc-previous-rpc-attempts", std::to_string(previous));
  }
  for_each_entry(head, [&](std::string_view key, std::string_view value, bool /*is_unique*/) {
    context.AddMetadata(std::string(key), std::string(value));
  });
  if (head.credentials && plaintext_credentials) {
    for (const auto& [key, value] : *head.credentials) context.AddMetadata(key, value);
  } else if (head.credentials) {
    context.set_credentials(
        grpc::MetadataCredentialsFromPlugin(std::make_unique<FixedCredentials>(*head.credentials)));
  }
}

absl::Status copy_metadata(const std::multimap<grpc::string_ref, grpc::string_ref>& from,
                           std::size_t limit, Metadata& to) {
  std::size_t bytes = 0;
  for (const auto& [key, value] : from) {
    to.add(std::string(key.data(), key.size()), std::string(value.data(), value.size()));
    bytes += entry_bytes({key.data(), key.size()}, {value.data(), value.size()});
  }
  if (bytes <= limit) return {};
  to = {};
  return too_large("reply metadata of", bytes, "max_metadata_bytes", limit);
}

grpc::ByteBuffer to_buffer(std::string_view message) {
  const grpc::Slice slice(message.data(), message.size());
  return {&slice, 1};
}

// What both kinds of exchange share: grpc++'s threads raise events, and the loop handles them.
//
// It outlives its attempt until grpc++ is done, keeps the loop open until then, and is deleted
// there: it may hold the last reference to the channel, whose destructor joins grpc++'s threads.
class GrpcExchange : public Exchange {
 public:
  GrpcExchange(const GrpcExchange&) = delete;
  GrpcExchange& operator=(const GrpcExchange&) = delete;

  bool cancel() final {
    give_up();
    return true;
  }

 protected:
  static constexpr unsigned kDone = 1;

  GrpcExchange(const GrpcLink& link, Attempt& attempt) : loop_(link.loop), attempt_(&attempt) {
    fill_context(context_, attempt, link.plaintext_credentials);
    loop_.add_work();
  }
  virtual ~GrpcExchange() { loop_.remove_work(); }

  // On the loop, while there is an attempt.
  virtual void handle(unsigned events) = 0;

  // On the loop, when the attempt ends before grpc++ has.
  virtual void let_go() {}

  // From any thread.
  void raise(unsigned event) {
    if (events_.fetch_or(event) == 0) (void)loop_.schedule(job_);
  }

  // grpc++'s last word.
  void done(grpc::Status status) {
    status_ = std::move(status);
    raise(kDone);
  }

  // These return whether the attempt goes on.
  bool take_headers(bool even_if_empty) {
    Metadata headers;
    if (!check(copy_metadata(context_.GetServerInitialMetadata(),
                             attempt_->head().max_metadata_bytes, headers))) {
      return false;
    }
    has_headers_ = even_if_empty || !headers.empty();
    if (has_headers_) deliver_headers(*attempt_, std::move(headers));
    return true;
  }

  bool deliver(const grpc::ByteBuffer& buffer) {
    if (!std::exchange(has_headers_, true)) deliver_headers(*attempt_, {});
    grpc::Slice slice;
    if (!buffer.TrySingleSlice(&slice).ok() && !buffer.DumpToSingleSlice(&slice).ok()) {
      return check(absl::InternalError("the reply cannot be decompressed"));
    }
    return check(
        deliver_message(*attempt_, {{reinterpret_cast<const char*>(slice.begin()), slice.size()}}));
  }

  void deliver_status() {
    Metadata trailers;
    if (!check(copy_metadata(context_.GetServerTrailingMetadata(),
                             attempt_->head().max_metadata_bytes, trailers))) {
      return;
    }
    Attempt& attempt = *std::exchange(attempt_, nullptr);
    const auto code = static_cast<absl::StatusCode>(status_.error_code());
    attempt.ended(conclude(attempt, {code, status_.error_message()}, std::move(trailers)));
  }

  Attempt& attempt() const { return *attempt_; }

  grpc::ClientContext context_;
  grpc::Status status_;

 private:
  void take_events() {
    const unsigned events = events_.fetch_and(kDone);  // After that one, no job is queued again.
    if (attempt_ != nullptr) handle(events);
    if ((events & kDone) != 0) delete this;
  }

  bool check(absl::Status status) {
    if (status.ok()) return true;
    Attempt& attempt = *attempt_;
    give_up();
    attempt.ended(unreadable_reply(std::move(status)));
    return false;
  }

  void give_up() {
    attempt_ = nullptr;
    context_.TryCancel();
    let_go();
  }

  Scheduler& loop_;
  Attempt* attempt_;
  bool has_headers_ = false;
  std::atomic<unsigned> events_ = 0;
  Hook job_{Callback::to<&GrpcExchange::take_events>(this)};
};

class UnaryExchange final : public GrpcExchange {
 public:
  UnaryExchange(GrpcLink& link, Attempt& attempt)
      : GrpcExchange(link, attempt),
        request_(to_buffer(next_message(attempt).message.value_or(""))) {
    link.stub.UnaryCall(&context_, std::string(attempt.head().path), {}, &request_, &reply_,
                        [this](grpc::Status status) { done(std::move(status)); });
  }

 private:
  void resume_sending() override {}
  void pause_receiving(bool /*paused*/) override {}

  void handle(unsigned /*events*/) override {
    // grpc++ does not say whether this reply was of trailers only, which alone may be retried.
    if (!take_headers(/*even_if_empty=*/false)) return;
    if (!status_.ok() || !reply_.Valid() || deliver(reply_)) deliver_status();
  }

  grpc::ByteBuffer request_;
  grpc::ByteBuffer reply_;
};

// One read and one write are under way at most, each started from the loop. A hold keeps grpc++
// from finishing while the loop may still start one.
class StreamExchange final : public GrpcExchange,
                             grpc::ClientBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer> {
 public:
  StreamExchange(GrpcLink& link, Attempt& attempt) : GrpcExchange(link, attempt) {
    link.stub.PrepareBidiStreamingCall(&context_, std::string(attempt.head().path), {}, this);
    AddHold();
    StartCall();
    resume_sending();
  }

 private:
  enum Event : std::uint8_t {
    kHeaders = 2,
    kRead = 4,
    kNoMoreReads = 8,
    kWritten = 16,
    kMore = 32
  };

  // The state of each direction of the stream.
  enum class Side : std::uint8_t {
    kIdle,   // The loop may start a read or a write.
    kBusy,   // grpc++ has one under way.
    kEnded,  // There will be no more.
  };

  void OnReadInitialMetadataDone(bool ok) override { raise(ok ? kHeaders : kNoMoreReads); }
  void OnReadDone(bool ok) override { raise(ok ? kRead : kNoMoreReads); }
  void OnWriteDone(bool ok) override {
    if (ok) raise(kWritten);
  }
  void OnDone(const grpc::Status& status) override { done(status); }

  void resume_sending() override { raise(kMore); }

  void pause_receiving(bool paused) override {
    if (std::exchange(paused_, paused) && !paused) raise(kMore);
  }

  void handle(unsigned events) override {
    if ((events & kHeaders) != 0 && !take_headers(/*even_if_empty=*/true)) return;
    if ((events & kRead) != 0 && !deliver(incoming_)) return;
    if ((events & kDone) != 0) return deliver_status();
    if ((events & kNoMoreReads) != 0) let_go();
    if (reading_ == Side::kBusy && (events & (kHeaders | kRead)) != 0) reading_ = Side::kIdle;
    if (writing_ == Side::kBusy && (events & kWritten) != 0) writing_ = Side::kIdle;
    if (reading_ == Side::kIdle && !paused_) {
      reading_ = Side::kBusy;
      StartRead(&incoming_);
    }
    if (writing_ == Side::kIdle) write_next();
  }

  void write_next() {
    const Outgoing next = next_message(attempt());
    if (!next.message && !next.last) return;
    writing_ = next.last ? Side::kEnded : Side::kBusy;
    if (!next.message) return StartWritesDone();
    outgoing_ = to_buffer(*next.message);
    grpc::WriteOptions options;
    if (!next.compress) options.set_no_compression();
    next.last ? StartWriteLast(&outgoing_, options) : StartWrite(&outgoing_, options);
  }

  void let_go() override {
    writing_ = Side::kEnded;
    if (std::exchange(reading_, Side::kEnded) != Side::kEnded) RemoveHold();
  }

  grpc::ByteBuffer incoming_;
  grpc::ByteBuffer outgoing_;
  Side reading_ = Side::kBusy;  // With the headers, at first. The hold lasts until it ends.
  Side writing_ = Side::kIdle;
  bool paused_ = false;
};

}  // namespace

Exchange* start_grpc_exchange(GrpcLink& link, Attempt& attempt) {
  if (attempt.head().shape == CallShape::kUnary) return new UnaryExchange(link, attempt);
  return new StreamExchange(link, attempt);
}

}  // namespace fanout::internal
