// The grpc++ peer, as fast as we know how to make it: it reuses requests and replies, allocates
// nothing of its own for a call, and starts a page on the thread where the last one ended.

#include <absl/flags/flag.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>

#include "benchmarks/calls/bench.grpc.pb.h"
#include "benchmarks/calls/grpc_channel.h"
#include "benchmarks/calls/meter.h"

ABSL_FLAG(bool, callback, false, "use the callback API, not a completion queue");
ABSL_FLAG(bool, retries, true, "GRPC_ARG_ENABLE_RETRIES");

namespace bench {
namespace {

using Stubs = std::vector<std::unique_ptr<Bench::Stub>>;

// What a call keeps from page to page, under either API.
struct Slot {
  void prepare(std::uint32_t id) {
    request.set_id(id);
    context.emplace().set_deadline(std::chrono::system_clock::now() + kDeadline);
    replies = 0;
  }

  void take_reply() {
    workload.check(reply, request.id());
    ++replies;
  }

  void finish(const grpc::Status& status) {
    if (!status.ok()) fail(status.error_message());
    if (workload.messages == 0) {
      take_reply();
    } else if (replies != workload.messages) {
      fail("a stream was cut short");
    }
  }

  const Workload& workload;
  Bench::Stub& stub;
  Request request = workload.request();
  Reply reply{};
  std::optional<grpc::ClientContext> context{};
  int replies = 0;
};

template <class Call>
class Page {
 public:
  Page(const Workload& workload, const Stubs& stubs, Lane& lane, auto& shared) : lane_(lane) {
    for (int i = 0; i < workload.calls; ++i) {
      calls_.emplace_back(workload, *stubs[i % stubs.size()], *this, shared);
    }
  }

  // False once the lane has stopped.
  bool start() {
    if (!lane_.next_page()) return false;
    pending_ = calls_.size();
    for (Call& call : calls_) call.prepare(lane_.next_id());
    // Once the last call has started, the page may end and be destroyed on another thread.
    for (std::size_t i = 0, count = calls_.size(); i < count; ++i) calls_[i].start();
    return true;
  }

  // Whether it was the page's last.
  bool call_ended() { return --pending_ == 0; }

 private:
  Lane& lane_;
  std::deque<Call> calls_;
  std::atomic<std::size_t> pending_;
};

class QueueCall : public Slot {
 public:
  QueueCall(const Workload& workload, Bench::Stub& stub, Page<QueueCall>& page,
            grpc::CompletionQueue& queue)
      : Slot{workload, stub}, page_(page), queue_(queue) {}

  void start() {
    if (workload.messages == 0) {
      step_ = Step::kFinishing;
      stub.AsyncGet(&*context, request, &queue_)->Finish(&reply, &status_, this);
    } else {
      step_ = Step::kStarting;
      stream_ = stub.AsyncWatch(&*context, request, &queue_, this);
    }
  }

  // False once the lane has stopped.
  bool on_event(bool ok) {
    if (step_ == Step::kFinishing) {
      finish(status_);
      stream_.reset();  // It lives in the context's arena.
      return !page_.call_ended() || page_.start();
    }
    if (ok) {
      if (step_ == Step::kReading) take_reply();
      step_ = Step::kReading;
      stream_->Read(&reply, this);
    } else {
      step_ = Step::kFinishing;
      stream_->Finish(&status_, this);
    }
    return true;
  }

 private:
  enum class Step { kStarting, kReading, kFinishing };

  Page<QueueCall>& page_;
  grpc::CompletionQueue& queue_;
  std::unique_ptr<grpc::ClientAsyncReader<Reply>> stream_;
  grpc::Status status_;
  Step step_ = Step::kStarting;
};

void run_with_queue(const Workload& workload, const Stubs& stubs, std::span<Lane> lanes) {
  grpc::CompletionQueue queue;
  std::deque<Page<QueueCall>> pages;
  for (Lane& lane : lanes) pages.emplace_back(workload, stubs, lane, queue).start();
  for (std::size_t running = lanes.size(); running > 0;) {
    void* tag = nullptr;
    bool ok = false;
    queue.Next(&tag, &ok);
    if (!static_cast<QueueCall*>(tag)->on_event(ok)) --running;
  }
}

// Carries events from gRPC's threads to the one that waits for them.
class Signal {
 public:
  void raise() {
    const std::lock_guard lock(mutex_);
    ++count_;
    changed_.notify_one();
  }

  void take(std::size_t count) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return count_ == count; });
    count_ = 0;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t count_ = 0;
};

class CallbackCall : public Slot {
 public:
  CallbackCall(const Workload& workload, Bench::Stub& stub, Page<CallbackCall>& page, Signal& idle)
      : Slot{workload, stub}, page_(page), idle_(idle) {}

  void start() {
    if (workload.messages == 0) {
      stub.async()->Get(&*context, &request, &reply, [this](const auto& status) { end(status); });
    } else {
      stub.async()->Watch(&*context, &request, &reader_.emplace(*this));
      reader_->StartRead(&reply);
      reader_->StartCall();
    }
  }

 private:
  struct Reader : grpc::ClientReadReactor<Reply> {
    explicit Reader(CallbackCall& owner) : call(owner) {}

    void OnReadDone(bool ok) override {
      if (!ok) return;
      call.take_reply();
      StartRead(&call.reply);
    }
    void OnDone(const grpc::Status& status) override { call.end(status); }

    CallbackCall& call;
  };

  void end(const grpc::Status& status) {
    finish(status);
    if (page_.call_ended() && (workload.threads || !page_.start())) idle_.raise();
  }

  Page<CallbackCall>& page_;
  Signal& idle_;
  std::optional<Reader> reader_;
};

void run_with_callbacks(const Workload& workload, const Stubs& stubs, std::span<Lane> lanes) {
  Signal idle;
  std::deque<Page<CallbackCall>> pages;
  for (Lane& lane : lanes) pages.emplace_back(workload, stubs, lane, idle).start();
  // An ordinary thread wants each page's results itself.
  do {
    idle.take(lanes.size());
  } while (workload.threads && pages.front().start());
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  const auto workload = bench::Workload::from_command_line(argc, argv);
  bench::Stubs stubs;
  for (const std::string& target : workload.targets) {
    const auto channel = bench::grpc_channel(workload, target, absl::GetFlag(FLAGS_retries));
    stubs.push_back(bench::Bench::NewStub(channel));
  }
  const auto run =
      absl::GetFlag(FLAGS_callback) ? bench::run_with_callbacks : bench::run_with_queue;
  bench::measure(workload, [&](std::span<bench::Lane> lanes) { run(workload, stubs, lanes); });
}
