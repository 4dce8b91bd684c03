// serve_reflection.

#include <google/protobuf/descriptor.pb.h>

#include <algorithm>
#include <array>
#include <set>
#include <source_location>
#include <string>
#include <vector>

#include "fanout/web/internal/rpc/rpc_route.h"
#include "fanout/web/internal/rpc/standard_services.h"
#include "fanout/web/rpc.h"

namespace fanout::web {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::DescriptorPool;
using google::protobuf::FieldDescriptor;
using google::protobuf::FileDescriptor;
using google::protobuf::Message;
using internal::field_of;
using internal::string_field;
using Files = std::vector<const FileDescriptor*>;

// Adds `file`, and after it all that it imports, unless they are there.
void add_with_imports(Files& files, const FileDescriptor* file) {
  if (std::ranges::find(files, file) != files.end()) return;
  files.push_back(file);
  for (int i = 0; i < file->dependency_count(); ++i) add_with_imports(files, file->dependency(i));
}

Message& part_of(Message& message, const std::string& field) {
  return *message.GetReflection()->MutableMessage(&message, field_of(message, field));
}

void set_string(Message& message, const std::string& field, const std::string& value) {
  message.GetReflection()->SetString(&message, field_of(message, field), value);
}

// What a router may show of the program's descriptors. Those of its backends are not among them.
class ServedSchema {
 public:
  explicit ServedSchema(const Request& request) {
    for (const std::string& name : internal::served_services(request)) {
      for (const DescriptorPool* pool : pools_) {
        const auto* service = pool->FindServiceByName(name);
        if (service == nullptr) continue;
        services_.push_back(name);
        add_with_imports(files_, service->file());
        break;
      }
    }
  }

  void answer(const Message& question, Message& reply) const {
    set_string(reply, "valid_host", string_field(question, "host"));
    part_of(reply, "original_request").CopyFrom(question);
    const FieldDescriptor* asked = question.GetReflection()->GetOneofFieldDescriptor(
        question, question.GetDescriptor()->oneof_decl(0));
    if (asked == nullptr) throw HttpError(400, "The request asks for nothing.");

    const std::string kind(asked->name());
    if (kind == "list_services") return list_services(reply);
    if (kind == "file_containing_extension") {
      return send_file(file_of_extension(question.GetReflection()->GetMessage(question, asked)),
                       reply);
    }
    const std::string name = string_field(question, kind);
    if (kind == "all_extension_numbers_of_type") return list_extensions(name, reply);
    send_file(kind == "file_by_filename" ? file_named(name) : file_of_symbol(name), reply);
  }

 private:
  [[nodiscard]] bool shows(const FileDescriptor* file) const {
    return std::ranges::find(files_, file) != files_.end();
  }

  // These give null for what is missing or hidden.
  [[nodiscard]] const FileDescriptor* file_named(const std::string& name) const {
    const auto found =
        std::ranges::find_if(files_, [&](auto* file) { return file->name() == name; });
    return found != files_.end() ? *found : nullptr;
  }

  [[nodiscard]] const FileDescriptor* file_of_symbol(const std::string& symbol) const {
    for (const DescriptorPool* pool : pools_) {
      if (const auto* file = pool->FindFileContainingSymbol(symbol); shows(file)) return file;
    }
    return nullptr;
  }

  [[nodiscard]] const Descriptor* type_named(const std::string& name) const {
    const FileDescriptor* file = file_of_symbol(name);
    return file != nullptr ? file->pool()->FindMessageTypeByName(name) : nullptr;
  }

  [[nodiscard]] const FileDescriptor* file_of_extension(const Message& asked) const {
    const Descriptor* type = type_named(string_field(asked, "containing_type"));
    if (type == nullptr) return nullptr;
    const FieldDescriptor* extension = type->file()->pool()->FindExtensionByNumber(
        type, asked.GetReflection()->GetInt32(asked, field_of(asked, "extension_number")));
    return extension != nullptr && shows(extension->file()) ? extension->file() : nullptr;
  }

  void list_services(Message& reply) const {
    Message& list = part_of(reply, "list_services_response");
    for (const std::string& name : services_) {
      set_string(*list.GetReflection()->AddMessage(&list, field_of(list, "service")), "name", name);
    }
  }

  void list_extensions(const std::string& name, Message& reply) const {
    const Descriptor* type = type_named(name);
    if (type == nullptr) return send_not_found(reply);
    Message& list = part_of(reply, "all_extension_numbers_response");
    set_string(list, "base_type_name", name);
    std::vector<const FieldDescriptor*> extensions;
    type->file()->pool()->FindAllExtensions(type, &extensions);
    for (const FieldDescriptor* extension : extensions) {
      if (!shows(extension->file())) continue;
      list.GetReflection()->AddInt32(&list, field_of(list, "extension_number"),
                                     extension->number());
    }
  }

  static void send_file(const FileDescriptor* file, Message& reply) {
    if (file == nullptr) return send_not_found(reply);
    Files files;
    add_with_imports(files, file);
    Message& list = part_of(reply, "file_descriptor_response");
    for (const FileDescriptor* each : files) {
      google::protobuf::FileDescriptorProto proto;
      each->CopyTo(&proto);
      each->CopyJsonNameTo(&proto);
      list.GetReflection()->AddString(&list, field_of(list, "file_descriptor_proto"),
                                      proto.SerializeAsString());
    }
  }

  static void send_not_found(Message& reply) {
    Message& error = part_of(reply, "error_response");
    error.GetReflection()->SetInt32(&error, field_of(error, "error_code"),
                                    static_cast<int>(absl::StatusCode::kNotFound));
    set_string(error, "error_message", "the services of this server have nothing of that name");
  }

  const std::array<const DescriptorPool*, 2> pools_{&internal::standard_pool(),
                                                    DescriptorPool::generated_pool()};
  std::vector<std::string> services_;
  Files files_;
};

}  // namespace

void serve_reflection(RouteGroup& routes) {
  for (const std::string package : {"grpc.reflection.v1", "grpc.reflection.v1alpha"}) {
    const auto handler = [package](RpcCall& call) {
      const ServedSchema schema(call.request());
      const auto question = internal::make_standard_message(package + ".ServerReflectionRequest");
      while (call.read(*question)) {
        const auto reply = internal::make_standard_message(package + ".ServerReflectionResponse");
        schema.answer(*question, *reply);
        call.write(*reply);
      }
    };
    const std::string path = "/" + package + ".ServerReflection/ServerReflectionInfo";
    internal::add_rpc(routes, {path, CallShape::kBidiStream, Effects::kNone}, handler,
                      {.traced = false}, std::source_location::current());
  }
}

}  // namespace fanout::web
