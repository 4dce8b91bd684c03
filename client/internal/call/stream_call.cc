#include <mutex>
#include <stdexcept>

#include "fanout/client/internal/call/call.h"
#include "fanout/client/internal/call/message_queue.h"
#include "fanout/client/internal/call/stream_handle.h"
#include "fanout/client/reply.h"
#include "fanout/loop/internal/waiter.h"
#include "fanout/proxy/internal/tracing/traced_wait.h"

namespace fanout::internal {
namespace {

// Past this many bytes unread, the server is held back; past as many unsent, the writer.
constexpr std::size_t kBufferBytes = std::size_t{128} << 10;

}  // namespace

// A call whose requests or replies stream. The user's side may be on another thread than the loop,
// so messages change hands in batches, under a lock.
class StreamCall final : public Call {
 public:
  using Call::Call;

  bool read(google::protobuf::MessageLite& reply) {
    if (!unreadable_.ok()) fail_reading();
    if (reading_.empty()) {
      std::unique_lock lock(mutex_);
      if (!await(lock, [&] { return !received_.empty(); })) return lock.unlock(), conclude();
      if (received_.bytes() >= kBufferBytes) poke();
      reading_.refill_from(received_);
    }
    unreadable_ = parse_reply(reading_.pop(), plan().head.max_receive_bytes, reply);
    if (!unreadable_.ok()) fail_reading();
    return true;
  }

  bool write(const google::protobuf::MessageLite& message, WriteOptions options) {
    const Request request = serialize(message);
    if (!request.status.ok()) throw Error(request.status, spec().path.substr(1));
    std::unique_lock lock(mutex_);
    if (writes_closed_) throw std::logic_error("fanout: write() after close_writes()");
    await(lock, [&] { return written_.bytes() < kBufferBytes; });
    if (ended_) return lock.unlock(), conclude();
    // Only the loop knows the call's algorithm, so here any stands for it.
    written_.push({request.bytes, options.compress ? Compression::kGzip : Compression::kNone});
    largest_written_ = std::max(largest_written_, request.bytes.size());
    poke();
    return true;
  }

  void close_writes() {
    const std::lock_guard lock(mutex_);
    if (std::exchange(writes_closed_, true) || ended_) return;
    if (spec().shape == CallShape::kClientStream && spec().effects != Effects::kNone) {
      owes_finish_ = true;
      loop().pending_writes().add();
    }
    poke();
  }

  Metadata headers() {
    std::unique_lock lock(mutex_);
    await(lock, [&] { return headers_.has_value(); });
    return headers_.value_or(Metadata());
  }

  absl::Status fault() {
    const std::lock_guard lock(mutex_);
    return fault_;
  }

 private:
  // Ends the call, which may have ended otherwise while its replies waited to be read.
  [[noreturn]] void fail_reading() {
    std::unique_lock lock(mutex_);
    fault_ = unreadable_;
    poke();
    lock.unlock();
    const FailurePtr failure = wait();
    if (failure && failure->read().status() == unreadable_) failure->raise();
    throw Error(unreadable_, spec().path.substr(1), /*maybe_executed=*/true);
  }

  // Waits until `condition` holds or the call has ended, and returns whether it holds.
  template <class Condition>
  bool await(std::unique_lock<std::mutex>& lock, Condition condition) {
    note_read();
    while (!condition() && !ended_) {
      Waiter waiter;
      refuse_if_stranded();
      waiters_.push_back(waiter);
      lock.unlock();
      const Wake wake = wait_traced(waiter);
      lock.lock();
      waiter.unlink();
      if (wake == Wake::kCancelled || (!condition() && !ended_)) throw_if_interrupted(wake);
    }
    return condition();
  }

  Wake wait_traced(Waiter& waiter) const {
    const TracedWait traced(*this);
    return wait_on(waiter);
  }

  // After the end: throws the failure, or returns false. The result is published a moment later.
  bool conclude() {
    get();
    return false;
  }

  // Has the loop look at what the user's side has changed. Under the lock.
  void poke() {
    if (poked_ || ended_) return;
    poked_ = true;
    add_reference();
    if (!loop().schedule(poke_job_)) drop_reference();
  }

  void attend() {
    std::unique_lock lock(mutex_);
    poked_ = false;
    const bool behind = received_.bytes() >= kBufferBytes;
    absl::Status fault = fault_;
    const std::size_t largest = largest_written_;
    lock.unlock();
    if (!settling() && plan().method != nullptr) {
      take_on_finish();
      fault.Update(check_request_size(largest));
      if (!fault.ok()) {
        end_with(fault);
      } else if (Exchange* exchange = dispatch().exchange()) {
        exchange->pause_receiving(behind);
        exchange->resume_sending();
      }
    }
    drop_reference();
  }

  void take_on_finish() {
    const std::lock_guard lock(mutex_);
    if (std::exchange(owes_finish_, false)) insist_on_finishing();
  }

  void stop(Stop reason) override {
    take_on_finish();
    Call::stop(reason);
  }

  Outgoing next_outgoing() override {
    if (spec().shape == CallShape::kServerStream) return Call::next_outgoing();
    if (sending_.empty()) {
      const std::lock_guard lock(mutex_);
      // A message over the limit waits for attend(), which fails the call.
      if (!check_request_size(largest_written_).ok()) return {};
      sending_.refill_from(written_);
      sending_last_ = writes_closed_;
      run_all(waiters_);
    }
    if (sending_.empty()) return {std::nullopt, sending_last_};
    sent_some_ = true;
    const WireMessage message = sending_.pop();
    return {message.bytes, sending_last_ && sending_.empty(),
            message.compression != Compression::kNone};
  }

  bool can_resend() const override { return !sent_some_; }

  void headers_received(const Metadata& headers) override {
    const std::lock_guard lock(mutex_);
    headers_ = headers;
    run_all(waiters_);
  }

  void message_received(WireMessage message) override {
    const std::lock_guard lock(mutex_);
    received_.push(message);
    if (received_.bytes() >= kBufferBytes) dispatch().exchange()->pause_receiving(true);
    run_all(waiters_);
  }

  void clean_up() override {
    std::unique_lock lock(mutex_);
    ended_ = true;
    if (std::exchange(owes_finish_, false)) loop().pending_writes().remove();
    run_all(waiters_);
    lock.unlock();
    Call::clean_up();
  }

  // The reader's.
  MessageQueue reading_;
  absl::Status unreadable_;

  // The loop's.
  MessageQueue sending_;
  bool sending_last_ = false;
  bool sent_some_ = false;

  std::mutex mutex_;  // Guards the rest.
  List<Hook> waiters_;
  MessageQueue received_;
  MessageQueue written_;
  std::optional<Metadata> headers_;
  absl::Status fault_;
  std::size_t largest_written_ = 0;
  bool writes_closed_ = false;
  bool owes_finish_ = false;  // Counted as a pending write, but not yet by Call.
  bool poked_ = false;
  bool ended_ = false;
  Hook poke_job_{Callback::to<&StreamCall::attend>(this)};
};

Handle start_stream(const Binding& binding, const CallSpec& spec, Request request) {
  return (new StreamCall(binding, spec, std::move(request), current_context(), false))->launch();
}

StreamCall& StreamHandle::call() const { return static_cast<StreamCall&>(*call_); }

bool StreamHandle::read(google::protobuf::MessageLite& reply) const { return call().read(reply); }

bool StreamHandle::write(const google::protobuf::MessageLite& request, WriteOptions options) const {
  return call().write(request, options);
}

void StreamHandle::close_writes() const { call().close_writes(); }

Handle StreamHandle::finish() {
  close_writes();
  return std::move(call_);
}

Metadata StreamHandle::headers() const { return call().headers(); }

Metadata StreamHandle::trailers() const { return trailers_of(call_); }

absl::Status StreamHandle::status(std::source_location place) const {
  const absl::Status status = Access::proxy<void>(call_).status(place);
  const absl::Status fault = call().fault();
  return fault.ok() ? status : fault;
}

}  // namespace fanout::internal
