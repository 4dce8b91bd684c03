#pragma once

#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>

#include <memory>
#include <string>

// The messages of gRPC's health and reflection services. They are made at run time, in a pool of
// their own: generated classes would clash with those of a program that links gRPC's.
namespace fanout::web::internal {

const google::protobuf::DescriptorPool& standard_pool();

// An empty message of a type in that pool.
std::unique_ptr<google::protobuf::Message> make_standard_message(const std::string& type);

inline const google::protobuf::FieldDescriptor* field_of(const google::protobuf::Message& message,
                                                         const std::string& name) {
  return message.GetDescriptor()->FindFieldByName(name);
}

inline std::string string_field(const google::protobuf::Message& message, const std::string& name) {
  return message.GetReflection()->GetString(message, field_of(message, name));
}

}  // namespace fanout::web::internal
