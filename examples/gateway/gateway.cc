// gateway HOST:PORT: a grpc++ server whose handler fans out to the backend of examples/profile. It
// prints "listening on 127.0.0.1:PORT" and serves until it is killed.

#include <fanout/client/grpc.h>
#include <grpcpp/grpcpp.h>

#include <chrono>
#include <iostream>
#include <utility>

#include "gateway.grpc.pb.h"
#include "profile.fanout.h"

namespace {

using namespace std::chrono_literals;
using namespace demo::profile_rpc;

class Gateway : public demo::Gateway::Service {
 public:
  explicit Gateway(fanout::Service profile) : profile_(std::move(profile)) {}

  // It runs on one of grpc++'s threads, which blocks when a result is used.
  grpc::Status GetCard(grpc::ServerContext* context, const demo::CardRequest* request,
                       demo::Card* card) override try {
    // The three calls get this one's deadline and request id, and are cancelled if it is.
    const fanout::ServerScope scope(*context, {"x-request-id"});
    auto user = profile_.async(get_user_info, request->name());
    auto score = profile_.async(get_score, request->name());
    auto mails = profile_.with({.timeout = 1s}).async(get_mails, request->name());

    if (mails.ok()) card->set_unread_mails(mails->unread());
    card->set_city(user->city());
    card->set_points(score->points());
    return grpc::Status::OK;
  } catch (const fanout::Error& error) {
    return fanout::to_grpc_status(error);
  } catch (const fanout::Cancelled&) {
    return grpc::Status::CANCELLED;
  }

 private:
  const fanout::Service profile_;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: gateway HOST:PORT\n";
    return 2;
  }
  Gateway gateway(fanout::Service(argv[1], {.security = fanout::Plaintext{}}));
  int port = 0;
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                          .AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0)
                          .RegisterService(&gateway)
                          .BuildAndStart();
  if (server == nullptr) return 1;  // gRPC has logged why.
  std::cout << "listening on 127.0.0.1:" << port << '\n' << std::flush;
  server->Wait();
}
