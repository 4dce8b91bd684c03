#pragma once

#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>

#include <memory>
#include <source_location>
#include <string_view>

#include "fanout/client/service.h"
#include "fanout/proxy/proxy.h"

namespace fanout {

// A unary method that is known only at run time, for tools. It is cheap to copy. Its descriptor
// pool must outlive it and the replies.
class DynamicMethod {
 public:
  using Message = google::protobuf::Message;

  // Both throw Error(INVALID_ARGUMENT) for a method that streams. `name` is "pkg.Service/Method",
  // with or without a leading slash, or "pkg.Service.Method"; if unknown, Error(NOT_FOUND).
  explicit DynamicMethod(const google::protobuf::MethodDescriptor& descriptor);
  explicit DynamicMethod(std::string_view name,
                         const google::protobuf::DescriptorPool& pool =
                             *google::protobuf::DescriptorPool::generated_pool());

  const google::protobuf::MethodDescriptor& descriptor() const;

  // An empty request, which may not outlive this method.
  std::unique_ptr<Message> new_request() const;

  // As Service::async. A request of another type fails with INVALID_ARGUMENT.
  Proxy<Message> async(const Service& service, const Message& request,
                       std::source_location place = std::source_location::current()) const;

 private:
  struct Parts;

  std::shared_ptr<const Parts> parts_;
};

}  // namespace fanout
