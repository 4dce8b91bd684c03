// opt_in HOST:PORT: uses what the example does not: pages, the fakes and the grpc++ transport.
#include <fanout/client/grpc.h>
#include <fanout/client/testing/fake_service.h>
#include <fanout/fanout.h>
#include <fanout/web/json.h>
#include <fanout/web/testing/fetch.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <iostream>

#include "greeter.fanout.h"

using hello::greeter_rpc::greet;

int main(int /*argc*/, char** argv) {
  const auto real =
      fanout::grpc_service(grpc::CreateChannel(argv[1], grpc::InsecureChannelCredentials()));
  fanout::testing::FakeService fake;
  fake.on(greet, [](const hello::GreetRequest& request) {
    hello::Greeting greeting;
    greeting.set_text(request.name());
    return greeting;
  });

  fanout::web::Router router;
  router.get("/", [&](const fanout::web::Request& /*request*/, fanout::web::Page& page) {
    auto first = real.async(greet, "");
    auto second = fake.async(greet, "lijie");
    page.html("{}, {}", first->text(), second->text());
  });
  fanout::Loop loop;
  std::cout << loop.run([&] { return fanout::web::testing::fetch(router, "/").body(); }) << '\n';
}
