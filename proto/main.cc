// protoc --cpp_out=DIR --fanout_out=DIR FILE.proto writes FILE.fanout.h beside FILE.pb.h.

#include <google/protobuf/compiler/code_generator.h>
#include <google/protobuf/compiler/plugin.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream.h>

#include <memory>
#include <string>

#include "proto/editions.h"
#include "proto/header.h"

namespace {

namespace protobuf = google::protobuf;

class Generator : public fanout::proto::EditionsGenerator {
 public:
  bool Generate(const protobuf::FileDescriptor* file, const std::string& options,
                protobuf::compiler::GeneratorContext* context, std::string* error) const override {
    if (!options.empty()) {
      *error = "protoc-gen-fanout takes no options, but was given '" + options + "'";
      return false;
    }
    const auto text = fanout::proto::header_text(*file);
    if (!text.ok()) {
      *error = std::string(text.status().message());
      return false;
    }
    const std::unique_ptr<protobuf::io::ZeroCopyOutputStream> output(
        context->Open(fanout::proto::header_name(*file)));
    protobuf::io::CodedOutputStream(output.get()).WriteString(*text);
    return true;
  }
};

}  // namespace

int main(int argc, char** argv) {
  const Generator generator;
  return google::protobuf::compiler::PluginMain(argc, argv, &generator);
}
