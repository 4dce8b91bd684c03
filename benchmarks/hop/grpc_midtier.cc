// The grpc++ peer, as fast as we know how to make it: one thread and one queue for both sides, no
// retries, and messages that are kept from request to request. It passes the deadline on, but not
// cancellation, and has no limits or metrics.

#include <grpcpp/grpcpp.h>

#include <deque>
#include <iostream>
#include <optional>
#include <vector>

#include "benchmarks/calls/bench.grpc.pb.h"
#include "benchmarks/calls/grpc_channel.h"

namespace bench {
namespace {

struct Midtier {
  Workload workload;
  std::unique_ptr<Bench::Stub> backend{};
  Bench::AsyncService service{};
  std::unique_ptr<grpc::ServerCompletionQueue> queue{};
};

// Serves one request after another. It is the tag of all its events.
class RequestSlot {
 public:
  explicit RequestSlot(Midtier& midtier) : midtier_(midtier), calls_(midtier.workload.calls) {
    await_request();
  }

  void on_event() {
    switch (step_) {
      case Step::kAwaitingRequest:
        return start_calls();
      case Step::kCalling:
        if (--pending_ == 0) answer();
        return;
      case Step::kAnswering:
        return await_request();
    }
  }

 private:
  enum class Step { kAwaitingRequest, kCalling, kAnswering };

  struct BackendCall {
    std::optional<grpc::ClientContext> context;
    Reply reply;
    grpc::Status status;
  };

  void await_request() {
    step_ = Step::kAwaitingRequest;
    writer_.reset();
    writer_.emplace(&context_.emplace());
    auto* queue = midtier_.queue.get();
    midtier_.service.RequestGet(&*context_, &request_, &*writer_, queue, queue, this);
  }

  void start_calls() {
    step_ = Step::kCalling;
    pending_ = calls_.size();
    for (BackendCall& call : calls_) {
      call.context.emplace().set_deadline(context_->raw_deadline());
      midtier_.backend->AsyncGet(&*call.context, request_, midtier_.queue.get())
          ->Finish(&call.reply, &call.status, this);
    }
  }

  void answer() {
    step_ = Step::kAnswering;
    for (const BackendCall& call : calls_) {
      if (!call.status.ok()) fail(call.status.error_message());
      midtier_.workload.check(call.reply, request_.id());
    }
    writer_->Finish(calls_.front().reply, grpc::Status::OK, this);
  }

  Midtier& midtier_;
  std::optional<grpc::ServerContext> context_;
  std::optional<grpc::ServerAsyncResponseWriter<Reply>> writer_;
  Request request_;
  std::vector<BackendCall> calls_;
  std::size_t pending_ = 0;
  Step step_ = Step::kAwaitingRequest;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  bench::Midtier midtier{bench::Workload::from_command_line(argc, argv)};
  midtier.backend = bench::Bench::NewStub(
      bench::grpc_channel(midtier.workload, midtier.workload.targets.at(0), /*retries=*/false));
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
      .AddChannelArgument(GRPC_ARG_MINIMAL_STACK, 1)
      .RegisterService(&midtier.service);
  midtier.queue = builder.AddCompletionQueue();
  const auto server = builder.BuildAndStart();
  std::cout << "listening on 127.0.0.1:" << port << '\n' << std::flush;

  // A slot is free only some time after its caller has the reply, so there are twice as many.
  std::deque<bench::RequestSlot> slots;
  for (int i = 0; i < 2 * midtier.workload.pages; ++i) slots.emplace_back(midtier);
  void* tag = nullptr;
  for (bool ok = false; midtier.queue->Next(&tag, &ok);) {
    static_cast<bench::RequestSlot*>(tag)->on_event();
  }
}
