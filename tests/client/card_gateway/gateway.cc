// gateway HOST:PORT: a grpc++ server whose handler fans out to the backend of examples/profile. It
// prints "listening on 127.0.0.1:PORT" and serves until it is killed.

#include <fanout/client/grpc.h>
#include <fanout/loop/offload.h>
#include <grpcpp/grpcpp.h>

#include <chrono>
#include <iostream>
#include <utility>

#include "gateway.grpc.pb.h"
#include "profile.fanout.h"

namespace {

using namespace std::chrono_literals;
using namespace demo::profile_rpc;

class Gateway : public demo::Gateway::CallbackService {
 public:
  Gateway(fanout::Loop& loop, fanout::Service profile)
      : loop_(loop), profile_(std::move(profile)) {}

  grpc::ServerUnaryReactor* GetCard(grpc::CallbackServerContext* context,
                                    const demo::CardRequest* request, demo::Card* card) override {
    return fanout::serve_on_loop(loop_, *context, {"x-request-id"}, [this, request, card] {
      auto user = profile_.async(get_user_info, request->name());
      auto score = profile_.async(get_score, request->name());
      auto mails = profile_.with({.timeout = 1s}).async(get_mails, request->name());

      if (mails.ok()) card->set_unread_mails(mails->unread());
      card->set_city(user->city());
      card->set_points(score->points());
      return grpc::Status::OK;
    });
  }

 private:
  fanout::Loop& loop_;
  const fanout::Service profile_;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: gateway HOST:PORT\n";
    return 2;
  }
  fanout::Loop loop;
  Gateway gateway(loop, fanout::Service(argv[1], {.security = fanout::Plaintext{}}));
  int port = 0;
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                          .AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0)
                          .RegisterService(&gateway)
                          .BuildAndStart();
  if (server == nullptr) return 1;  // gRPC has logged why.
  std::cout << "listening on 127.0.0.1:" << port << '\n' << std::flush;
  loop.run([&] { fanout::offload([&] { server->Wait(); }); });
}
