#include "fanout/web/internal/rpc/standard_services.h"

#include <google/protobuf/compiler/parser.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/dynamic_message.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <stdexcept>

namespace fanout::web::internal {
namespace {

namespace protobuf = google::protobuf;

constexpr char kHealth[] = R"(
  service Health {
    rpc Check(HealthCheckRequest) returns (HealthCheckResponse);
    rpc Watch(HealthCheckRequest) returns (stream HealthCheckResponse);
  }
  message HealthCheckRequest { string service = 1; }
  message HealthCheckResponse {
    enum ServingStatus { UNKNOWN = 0; SERVING = 1; NOT_SERVING = 2; SERVICE_UNKNOWN = 3; }
    ServingStatus status = 1;
  }
)";

constexpr char kReflection[] = R"(
  service ServerReflection {
    rpc ServerReflectionInfo(stream ServerReflectionRequest)
        returns (stream ServerReflectionResponse);
  }
  message ServerReflectionRequest {
    string host = 1;
    oneof message_request {
      string file_by_filename = 3;
      string file_containing_symbol = 4;
      ExtensionRequest file_containing_extension = 5;
      string all_extension_numbers_of_type = 6;
      string list_services = 7;
    }
  }
  message ExtensionRequest { string containing_type = 1; int32 extension_number = 2; }
  message ServerReflectionResponse {
    string valid_host = 1;
    ServerReflectionRequest original_request = 2;
    oneof message_response {
      FileDescriptorResponse file_descriptor_response = 4;
      ExtensionNumberResponse all_extension_numbers_response = 5;
      ListServiceResponse list_services_response = 6;
      ErrorResponse error_response = 7;
    }
  }
  message FileDescriptorResponse { repeated bytes file_descriptor_proto = 1; }
  message ExtensionNumberResponse { string base_type_name = 1; repeated int32 extension_number = 2; }
  message ListServiceResponse { repeated ServiceResponse service = 1; }
  message ServiceResponse { string name = 1; }
  message ErrorResponse { int32 error_code = 1; string error_message = 2; }
)";

struct StandardTypes {
  StandardTypes() {
    add("grpc/health/v1/health.proto", "grpc.health.v1", kHealth);
    add("grpc/reflection/v1/reflection.proto", "grpc.reflection.v1", kReflection);
    add("grpc/reflection/v1alpha/reflection.proto", "grpc.reflection.v1alpha", kReflection);
  }

  void add(const std::string& name, const std::string& package, const std::string& definitions) {
    const std::string text = "syntax = 'proto3'; package " + package + ";" + definitions;
    protobuf::io::ArrayInputStream input(text.data(), static_cast<int>(text.size()));
    protobuf::io::Tokenizer tokens(&input, nullptr);
    protobuf::FileDescriptorProto file;
    const bool parsed = protobuf::compiler::Parser().Parse(&tokens, &file);
    file.set_name(name);
    file.clear_source_code_info();
    if (!parsed || pool.BuildFile(file) == nullptr) throw std::logic_error(name + " is malformed");
  }

  protobuf::DescriptorPool pool;
  protobuf::DynamicMessageFactory factory;
};

StandardTypes& standard_types() {
  static auto* const types = new StandardTypes();
  return *types;
}

}  // namespace

const protobuf::DescriptorPool& standard_pool() { return standard_types().pool; }

std::unique_ptr<protobuf::Message> make_standard_message(const std::string& type) {
  StandardTypes& types = standard_types();
  return std::unique_ptr<protobuf::Message>(
      types.factory.GetPrototype(types.pool.FindMessageTypeByName(type))->New());
}

}  // namespace fanout::web::internal
