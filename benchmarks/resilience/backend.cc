// A grpc++ backend that is as slow and as unreliable as its flags say.

#include <absl/flags/flag.h>
#include <absl/flags/parse.h>
#include <grpcpp/alarm.h>
#include <grpcpp/grpcpp.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <fstream>
#include <iostream>
#include <mutex>
#include <random>

#include "benchmarks/resilience/store.grpc.pb.h"

ABSL_FLAG(int, port, 0, "on loopback; 0 takes a free one");
ABSL_FLAG(int, delay_ms, 5, "of every call");
ABSL_FLAG(double, stall_share, 0, "of calls that take 200 ms instead");
ABSL_FLAG(bool, fail, false, "answer UNAVAILABLE");
ABSL_FLAG(std::string, journal, "/dev/null", "gets the key of each write, before the reply");

namespace resilience {
namespace {

class Delayed final : public grpc::ServerUnaryReactor {
 public:
  Delayed(std::chrono::milliseconds delay, const grpc::Status& status) {
    alarm_.Set(std::chrono::system_clock::now() + delay, [this, status](bool) { Finish(status); });
  }

 private:
  void OnDone() override { delete this; }

  grpc::Alarm alarm_;
};

class Backend final : public Store::CallbackService {
  grpc::ServerUnaryReactor* Read(grpc::CallbackServerContext* /*context*/, const Keys* request,
                                 Keys* reply) override {
    thread_local std::mt19937 random(std::random_device{}());
    ++calls_;
    *reply = *request;
    reply->set_pid(pid_);
    const bool fails = std::bernoulli_distribution(failing_share_)(random);
    const bool stalls = std::bernoulli_distribution(absl::GetFlag(FLAGS_stall_share))(random);
    return new Delayed(std::chrono::milliseconds(stalls ? 200 : absl::GetFlag(FLAGS_delay_ms)),
                       fails ? grpc::Status(grpc::UNAVAILABLE, "told to fail") : grpc::Status::OK);
  }

  grpc::ServerUnaryReactor* ReadScore(grpc::CallbackServerContext* context, const Keys* request,
                                      Keys* reply) override {
    return Read(context, request, reply);
  }

  grpc::ServerUnaryReactor* ReadMails(grpc::CallbackServerContext* context, const Keys* request,
                                      Keys* reply) override {
    return Read(context, request, reply);
  }

  grpc::ServerUnaryReactor* Write(grpc::CallbackServerContext* context, const Keys* request,
                                  Keys* reply) override {
    const std::lock_guard lock(mutex_);
    journal_ << request->keys(0) << '\n' << std::flush;
    return Read(context, request, reply);
  }

  grpc::ServerUnaryReactor* Count(grpc::CallbackServerContext* /*context*/, const Keys* /*request*/,
                                  Tally* reply) override {
    reply->set_calls(calls_);
    return new Delayed({}, grpc::Status::OK);
  }

  grpc::ServerUnaryReactor* Sicken(grpc::CallbackServerContext* /*context*/,
                                   const Sickness* request, Keys* /*reply*/) override {
    failing_share_ = request->failing_share();
    return new Delayed({}, grpc::Status::OK);
  }

  const pid_t pid_ = getpid();
  std::atomic<double> failing_share_ = absl::GetFlag(FLAGS_fail) ? 1 : 0;
  std::atomic<std::int64_t> calls_ = 0;
  std::mutex mutex_;
  std::ofstream journal_{absl::GetFlag(FLAGS_journal), std::ios::app};
};

}  // namespace
}  // namespace resilience

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  resilience::Backend backend;
  int port = absl::GetFlag(FLAGS_port);
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort("127.0.0.1:" + std::to_string(port),
                                            grpc::InsecureServerCredentials(), &port)
                          .RegisterService(&backend)
                          .BuildAndStart();
  if (!server) return 1;
  std::cout << "listening on 127.0.0.1:" << port << '\n' << std::flush;
  server->Wait();
}
