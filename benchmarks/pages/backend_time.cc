// Prints how long the profile backend at ADDRESS takes to answer a plain blocking grpc++ client:
// the median milliseconds of GetUserInfo, then of GetMails.

#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <iostream>

#include "profile.grpc.pb.h"

namespace {

using Stub = demo::Profile::Stub;

template <class Reply>
double median_ms(Stub& stub, grpc::Status (Stub::*method)(grpc::ClientContext*,
                                                          const demo::UserRequest&, Reply*)) {
  demo::UserRequest request;
  request.set_name("lijie");
  std::array<double, 15> times{};
  for (double& time : times) {
    grpc::ClientContext context;
    Reply reply;
    const auto start = std::chrono::steady_clock::now();
    if (!(stub.*method)(&context, request, &reply).ok()) std::abort();
    time =
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  Stub stub(grpc::CreateCustomChannel(argv[1], grpc::InsecureChannelCredentials(), arguments));
  std::cout << median_ms(stub, &Stub::GetUserInfo) << ' ' << median_ms(stub, &Stub::GetMails)
            << '\n';
}
