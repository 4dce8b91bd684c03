// A grpc++ server of probe.proto. It prints the port of Control and then that of Probe, a line
// each, and serves until it is killed.

#include <absl/flags/flag.h>
#include <absl/flags/parse.h>
#include <grpcpp/grpcpp.h>

#include <atomic>
#include <chrono>
#include <fstream>
#include <iostream>
#include <iterator>
#include <memory>
#include <string>
#include <thread>

#include "probe.grpc.pb.h"
#include "tests/client/server/counters.h"

ABSL_FLAG(std::string, host, "127.0.0.1", "the loopback address to listen on");
ABSL_FLAG(int, port, 0, "port on that host; 0 picks a free one");
ABSL_FLAG(std::string, also, "", "a further address to listen on, such as unix:PATH");
ABSL_FLAG(std::string, tls, "", "serve TLS from the files TLS.pem and TLS.key");
ABSL_FLAG(std::string, client_roots, "", "require a client certificate signed by this authority");
ABSL_FLAG(int, max_streams, 0, "limit on concurrent streams of a connection");
ABSL_FLAG(int, max_age_ms, 0, "age at which a connection is sent GOAWAY");
ABSL_FLAG(bool, health, true, "serve grpc.health.v1");

// gRPC exports this for its own interop server. No public call tells how a message arrived.
std::uint32_t grpc_call_test_only_get_message_flags(grpc_call* call);

namespace probe {
namespace {

using namespace std::chrono_literals;
using grpc::Status;

Counters counters;
int probe_port = 0;

std::string text(grpc::string_ref view) { return {view.begin(), view.end()}; }

// Counts the call and prepares its metadata. Returns which execution of its id this is.
int begin(grpc::ServerContextBase& context, const Request& request) {
  for (const Entry& entry : request.headers())
    context.AddInitialMetadata(entry.key(), entry.value());
  for (const Entry& entry : request.trailers())
    context.AddTrailingMetadata(entry.key(), entry.value());
  if (request.compress_reply()) context.set_compression_algorithm(GRPC_COMPRESS_GZIP);
  return counters.increment(STARTED, request.id());
}

Reply echo(grpc::ServerContextBase& context, const Request& request, int number) {
  constexpr std::uint32_t kCompressedFlags = 0xC0000000;  // Is compressed, or was.
  Reply reply;
  reply.set_id(request.id());
  reply.set_number(number);
  reply.mutable_payload()->resize(request.reply_bytes(), 'x');
  reply.set_request_bytes(std::ssize(request.payload()));
  for (const auto& [key, value] : context.client_metadata()) {
    Entry& entry = *reply.add_metadata();
    entry.set_key(text(key));
    entry.set_value(text(value));
  }
  if (context.deadline() != std::chrono::system_clock::time_point::max()) {
    reply.set_timeout_ms((context.deadline() - std::chrono::system_clock::now()) / 1ms);
  }
  reply.set_peer(context.peer());
  reply.set_port(probe_port);
  if (const auto auth = context.auth_context()) {
    for (const auto& name : auth->FindPropertyValues("x509_common_name"))
      reply.set_client_name(text(name));
  }
  reply.set_request_compressed(
      (grpc_call_test_only_get_message_flags(context.c_call()) & kCompressedFlags) != 0);
  return reply;
}

Status status_for(const Request& request, int execution) {
  if (request.failures() != 0 && execution > request.failures()) return {};
  return {static_cast<grpc::StatusCode>(request.code()), request.message(), request.details()};
}

// A unary call that holds no thread while it waits. The first of end() and cancellation finishes
// it.
class Held : public grpc::ServerUnaryReactor {
 public:
  // `on_end` is told FINISHED or CANCELLED, before the status is sent.
  static std::shared_ptr<Held> make(std::function<void(Event)> on_end) {
    auto held = std::make_shared<Held>();
    held->self_ = held;
    held->on_end_ = std::move(on_end);
    return held;
  }

  void end(const Status& status, Event event = FINISHED) {
    if (ended_.exchange(true)) return;
    on_end_(event);
    Finish(status);
  }

  void OnCancel() override { end(Status::CANCELLED, CANCELLED); }
  void OnDone() override { self_.reset(); }

 private:
  std::shared_ptr<Held> self_;
  std::function<void(Event)> on_end_;
  std::atomic<bool> ended_ = false;
};

grpc::ServerUnaryReactor* unary(grpc::CallbackServerContext& context, const Request& request,
                                Reply& reply) {
  const int execution = begin(context, request);
  reply = echo(context, request, execution);
  const auto held = Held::make([id = request.id()](Event event) { counters.increment(event, id); });
  counters.when(OPENED, request.gate(), request.gate().empty() ? 0 : 1,
                [held, status = status_for(request, execution)] { held->end(status); });
  return held.get();
}

// The blocking API tells of cancellation only when asked.
void pass_gate(const grpc::ServerContext& context, const Request& request) {
  while (!request.gate().empty() && counters.get(OPENED, request.gate()) == 0 &&
         !context.IsCancelled()) {
    std::this_thread::sleep_for(2ms);
  }
}

Status end_stream(const grpc::ServerContext& context, const Request& request, int execution) {
  counters.increment(context.IsCancelled() ? CANCELLED : FINISHED, request.id());
  return status_for(request, execution);
}

class ProbeService
    : public Probe::WithCallbackMethod_Read<
          Probe::WithCallbackMethod_Put<Probe::WithCallbackMethod_Write<Probe::Service>>> {
 public:
  grpc::ServerUnaryReactor* Read(grpc::CallbackServerContext* context, const Request* request,
                                 Reply* reply) override {
    return unary(*context, *request, *reply);
  }
  grpc::ServerUnaryReactor* Put(grpc::CallbackServerContext* context, const Request* request,
                                Reply* reply) override {
    return unary(*context, *request, *reply);
  }
  grpc::ServerUnaryReactor* Write(grpc::CallbackServerContext* context, const Request* request,
                                  Reply* reply) override {
    return unary(*context, *request, *reply);
  }

  Status Download(grpc::ServerContext* context, const Request* request,
                  grpc::ServerWriter<Reply>* stream) override {
    const int execution = begin(*context, *request);
    if (!request->headers().empty()) stream->SendInitialMetadata();
    for (int number = 1; number <= request->count(); ++number) {
      if (!stream->Write(echo(*context, *request, number))) {
        counters.increment(CANCELLED, request->id());
        return Status::CANCELLED;
      }
      counters.increment(MESSAGE, request->id());
    }
    pass_gate(*context, *request);
    return end_stream(*context, *request, execution);
  }

  Status Upload(grpc::ServerContext* context, grpc::ServerReader<Request>* stream,
                Reply* reply) override {
    Request first;
    if (!stream->Read(&first)) return {};
    const int execution = begin(*context, first);
    *reply = echo(*context, first, 1);
    counters.increment(MESSAGE, first.id());
    pass_gate(*context, first);
    for (Request next; reply->number() != first.count() && stream->Read(&next);) {
      reply->set_number(reply->number() + 1);
      reply->set_request_bytes(reply->request_bytes() + std::ssize(next.payload()));
      counters.increment(MESSAGE, first.id());
    }
    return end_stream(*context, first, execution);
  }

  Status Chat(grpc::ServerContext* context,
              grpc::ServerReaderWriter<Reply, Request>* stream) override {
    Request request;
    int execution = 0;
    for (int number = 1; stream->Read(&request) && request.code() == 0; ++number) {
      if (number == 1) execution = begin(*context, request);
      pass_gate(*context, request);
      stream->Write(echo(*context, request, number));
    }
    return end_stream(*context, request, execution);
  }
};

class ControlService : public Control::CallbackService {
 public:
  explicit ControlService(grpc::Server& probe) : probe_(probe) {}

  grpc::ServerUnaryReactor* Await(grpc::CallbackServerContext* /*context*/, const Counter* request,
                                  Counter* reply) override {
    const auto held = Held::make([request, reply](Event /*event*/) {
      reply->set_value(counters.get(request->event(), request->id()));
    });
    counters.when(request->event(), request->id(), request->value(), [held] { held->end({}); });
    return held.get();
  }

  grpc::ServerUnaryReactor* Increment(grpc::CallbackServerContext* context, const Counter* request,
                                      Counter* /*reply*/) override {
    counters.increment(request->event(), request->id());
    return done(*context);
  }

  grpc::ServerUnaryReactor* SetHealth(grpc::CallbackServerContext* context, const Health* request,
                                      Health* /*reply*/) override {
    probe_.GetHealthCheckService()->SetServingStatus(request->service(), request->serving());
    return done(*context);
  }

 private:
  static grpc::ServerUnaryReactor* done(grpc::CallbackServerContext& context) {
    grpc::ServerUnaryReactor* reactor = context.DefaultReactor();
    reactor->Finish({});
    return reactor;
  }

  grpc::Server& probe_;
};

std::string read_file(const std::string& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

std::shared_ptr<grpc::ServerCredentials> credentials() {
  const std::string stem = absl::GetFlag(FLAGS_tls);
  if (stem.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options;
  options.pem_key_cert_pairs.push_back({read_file(stem + ".key"), read_file(stem + ".pem")});
  if (const std::string roots = absl::GetFlag(FLAGS_client_roots); !roots.empty()) {
    options.pem_root_certs = read_file(roots);
    options.client_certificate_request = GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY;
  }
  return grpc::SslServerCredentials(options);
}

std::unique_ptr<grpc::Server> serve(ProbeService& service) {
  grpc::EnableDefaultHealthCheckService(absl::GetFlag(FLAGS_health));
  grpc::ServerBuilder builder;
  builder.AddListeningPort(
      absl::GetFlag(FLAGS_host) + ":" + std::to_string(absl::GetFlag(FLAGS_port)), credentials(),
      &probe_port);
  if (const std::string also = absl::GetFlag(FLAGS_also); !also.empty())
    builder.AddListeningPort(also, credentials());
  if (const int limit = absl::GetFlag(FLAGS_max_streams))
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, limit);
  if (const int age = absl::GetFlag(FLAGS_max_age_ms))
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS, age);
  return builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0)
      .AddChannelArgument(GRPC_ARG_MAX_METADATA_SIZE, 1 << 20)
      .SetMaxReceiveMessageSize(-1)
      .RegisterService(&service)
      .BuildAndStart();
}

}  // namespace
}  // namespace probe

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  probe::ProbeService service;
  const auto server = probe::serve(service);
  if (server == nullptr) return 1;  // gRPC has logged why.
  probe::ControlService control(*server);
  int control_port = 0;
  const auto control_server =
      grpc::ServerBuilder()
          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &control_port)
          .AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0)
          .RegisterService(&control)
          .BuildAndStart();
  if (control_server == nullptr) return 1;
  std::cout << "control on 127.0.0.1:" << control_port << '\n'
            << "listening on " << absl::GetFlag(FLAGS_host) << ":" << probe::probe_port << '\n'
            << std::flush;
  server->Wait();
}
