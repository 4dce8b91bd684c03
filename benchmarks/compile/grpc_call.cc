#ifdef FEWEST_HEADERS
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#else
#include <grpcpp/grpcpp.h>
#endif

#include <stdexcept>

#include "profile.grpc.pb.h"

std::int64_t points(const std::string& target, const std::string& name) {
  demo::Profile::Stub stub(grpc::CreateChannel(target, grpc::InsecureChannelCredentials()));
  grpc::ClientContext context;
  demo::UserRequest request;
  request.set_name(name);
  demo::Score score;
  const grpc::Status status = stub.GetScore(&context, request, &score);
  if (!status.ok()) throw std::runtime_error(status.error_message());
  return score.points();
}
