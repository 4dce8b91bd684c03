// An ordinary grpc++ server for greet.cc. It prints its address and serves until it is killed.
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>

#include <iostream>

#include "greeter.grpc.pb.h"

class Greeter : public hello::Greeter::Service {
 public:
  grpc::Status Greet(grpc::ServerContext* /*context*/, const hello::GreetRequest* request,
                     hello::Greeting* greeting) override {
    greeting->set_text("Hello");
    greeting->mutable_person()->set_name(request->name());
    return grpc::Status::OK;
  }
};

int main() {
  Greeter greeter;
  int port = 0;
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                          .RegisterService(&greeter)
                          .BuildAndStart();
  if (server == nullptr) return 1;  // gRPC has logged why.
  std::cout << "127.0.0.1:" << port << '\n' << std::flush;
  server->Wait();
}
