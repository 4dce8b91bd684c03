#include "fanout/client/dynamic_method.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/dynamic_message.h>

#include <string>

#include "fanout/base/text.h"

namespace fanout {
namespace {

namespace pb = google::protobuf;

const pb::MethodDescriptor& find_method(std::string_view name, const pb::DescriptorPool& pool) {
  const auto trimmed = absl::StripPrefix(absl::StripAsciiWhitespace(internal::to_absl(name)), "/");
  const auto* method = pool.FindMethodByName(absl::StrReplaceAll(trimmed, {{"/", "."}}));
  if (method != nullptr) return *method;
  throw Error(absl::NotFoundError(absl::StrCat("the descriptor pool has no method ", trimmed)));
}

Effects effects_of(const pb::MethodDescriptor& method) {
  const auto level = method.options().idempotency_level();
  if (level == pb::MethodOptions::NO_SIDE_EFFECTS) return Effects::kNone;
  return level == pb::MethodOptions::IDEMPOTENT ? Effects::kIdempotent : Effects::kSideEffects;
}

}  // namespace

struct DynamicMethod::Parts {
  explicit Parts(const pb::MethodDescriptor& method)
      : descriptor(method),
        path(absl::StrCat("/", method.service()->full_name(), "/", method.name())) {
    factory.SetDelegateToGeneratedFactory(true);
    request = factory.GetPrototype(method.input_type());
    reply = factory.GetPrototype(method.output_type());
  }

  const pb::MethodDescriptor& descriptor;
  const std::string path;
  pb::DynamicMessageFactory factory;
  const Message* request;
  const Message* reply;
};

DynamicMethod::DynamicMethod(const pb::MethodDescriptor& descriptor)
    : parts_(std::make_shared<const Parts>(descriptor)) {
  if (descriptor.client_streaming() || descriptor.server_streaming()) {
    throw Error(absl::InvalidArgumentError(
        absl::StrCat(descriptor.full_name(), " streams, and a DynamicMethod must be unary")));
  }
}

DynamicMethod::DynamicMethod(std::string_view name, const pb::DescriptorPool& pool)
    : DynamicMethod(find_method(name, pool)) {}

const pb::MethodDescriptor& DynamicMethod::descriptor() const { return parts_->descriptor; }

std::unique_ptr<DynamicMethod::Message> DynamicMethod::new_request() const {
  return std::unique_ptr<Message>(parts_->request->New());
}

Proxy<DynamicMethod::Message> DynamicMethod::async(const Service& service, const Message& request,
                                                   std::source_location place) const {
  absl::Status status;
  if (request.GetTypeName() != parts_->request->GetTypeName()) {
    status = absl::InvalidArgumentError(absl::StrCat("the request is a ", request.GetTypeName(),
                                                     ", not a ", parts_->request->GetTypeName()));
  }
  const internal::GrpcMethod spec{
      parts_->path, CallShape::kUnary, effects_of(descriptor()), parts_->reply, place, parts_};
  return internal::Access::proxy<Message>(
      internal::start_call(service.binding(), spec, internal::serialize(request, status)));
}

}  // namespace fanout
