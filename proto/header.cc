#include "proto/header.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/substitute.h>
#include <google/protobuf/compiler/cpp/names.h>
#include <google/protobuf/descriptor.pb.h>

#include <map>
#include <set>

#include "proto/fields.h"
#include "proto/names.h"

namespace fanout::proto {
namespace {

namespace pb = google::protobuf;
namespace cpp = pb::compiler::cpp;

constexpr const char* kPreamble = R"(// Written by protoc-gen-fanout from $0. Do not edit.
#pragma once

#include "fanout/client/method.h"
#include "$1.pb.h"
)";

constexpr const char* kService = R"(
$0namespace $1 {

template <class Request>
struct FanoutFields;
$2$3
}  // namespace $1
)";

constexpr const char* kMethod = R"(
$0inline constexpr ::fanout::Method<$1, $2, ::fanout::CallShape::$3, FanoutFields<$1>>
    $4{"/$5/$6", ::fanout::Effects::$7};
)";

constexpr const char* kFileReference = R"(
// Keeps the service's description in the program, for reflection.
[[gnu::used]] inline constexpr const void* kFanoutFile = &::descriptor_table_$0;
)";

std::string stem(const pb::FileDescriptor& file) {
  return cpp::StripProto(std::string(file.name()));
}

std::string namespace_of(const pb::ServiceDescriptor& service) {
  return service_namespace(std::string(service.file()->package()), std::string(service.name()));
}

std::string constant_of(const pb::MethodDescriptor& method) {
  return snake_case_identifier(std::string(method.name()));
}

// Carries the .proto file's comment over, for editors to show.
std::string comment_of(const auto& element) {
  pb::SourceLocation location;
  if (!element.GetSourceLocation(&location)) return "";
  std::string comment;
  for (const auto line :
       absl::StrSplit(location.leading_comments, absl::ByAnyChar("\r\n"), absl::SkipWhitespace())) {
    const auto text = absl::StripTrailingAsciiWhitespace(line);
    // A final backslash, or its trigraph, would make the next line part of the comment.
    const bool splices = absl::EndsWith(text, "\\") || absl::EndsWith(text, "?\?/");
    absl::StrAppend(&comment, "//", text, splices ? ".\n" : "\n");
  }
  return comment;
}

const char* shape_of(const pb::MethodDescriptor& method) {
  if (method.client_streaming()) return method.server_streaming() ? "kBidiStream" : "kClientStream";
  return method.server_streaming() ? "kServerStream" : "kUnary";
}

const char* effects_of(const pb::MethodDescriptor& method) {
  switch (method.options().idempotency_level()) {
    case pb::MethodOptions::NO_SIDE_EFFECTS:
      return "kNone";
    case pb::MethodOptions::IDEMPOTENT:
      return "kIdempotent";
    default:
      return "kSideEffects";
  }
}

// A linker drops the code of a file from which nothing is used, as when a service's messages are
// all in other files. protoc names the file's table by its path, with punctuation in hexadecimal.
std::string file_reference(const pb::ServiceDescriptor& service) {
  const pb::FileDescriptor* file = service.file();
  if (file->options().optimize_for() == pb::FileOptions::LITE_RUNTIME) return "";
  for (int i = 0; i < service.method_count(); ++i) {
    const pb::MethodDescriptor& method = *service.method(i);
    if (method.input_type()->file() == file || method.output_type()->file() == file) return "";
  }
  std::string name;
  for (const unsigned char c : file->name()) {
    name += absl::ascii_isalnum(c) ? std::string(1, static_cast<char>(c))
                                   : absl::StrCat("_", absl::Hex(c));
  }
  return absl::Substitute(kFileReference, name);
}

std::string service_text(const pb::ServiceDescriptor& service) {
  std::set<const pb::Descriptor*> requests;
  std::string structs;
  std::string constants;
  for (int i = 0; i < service.method_count(); ++i) {
    const pb::MethodDescriptor& method = *service.method(i);
    if (requests.insert(method.input_type()).second) structs += fields_struct(*method.input_type());
    absl::SubstituteAndAppend(
        &constants, kMethod, comment_of(method), cpp::QualifiedClassName(method.input_type()),
        cpp::QualifiedClassName(method.output_type()), shape_of(method), constant_of(method),
        service.full_name(), method.name(), effects_of(method));
  }
  return absl::Substitute(kService, comment_of(service), namespace_of(service), structs,
                          constants + file_reference(service));
}

// The C++ names given out so far, and the first clash among them.
class Names {
 public:
  void claim(const std::string& name, absl::string_view owner) {
    const auto [entry, fresh] = owners_.emplace(name, owner);
    if (fresh) return;
    clash_.Update(absl::InvalidArgumentError(
        absl::Substitute("$0 and $1 would both be named $2 in C++: rename one of them",
                         entry->second, owner, name)));
  }

  const absl::Status& clash() const { return clash_; }

 private:
  std::map<std::string, std::string> owners_;
  absl::Status clash_;
};

void claim_names(const pb::ServiceDescriptor& service, Names& names) {
  const std::string space = namespace_of(service);
  const std::string symbol = absl::StrReplaceAll(space, {{"::", "."}});
  const pb::DescriptorPool& pool = *service.file()->pool();
  if (pool.FindMessageTypeByName(symbol) != nullptr || pool.FindEnumTypeByName(symbol) != nullptr ||
      pool.FindEnumValueByName(symbol) != nullptr || pool.FindExtensionByName(symbol) != nullptr) {
    names.claim(space, symbol);
  }
  names.claim(space, absl::StrCat("service ", service.full_name()));
  for (int i = 0; i < service.method_count(); ++i) {
    const pb::MethodDescriptor& method = *service.method(i);
    names.claim(absl::StrCat(space, "::", constant_of(method)), method.full_name());
  }
}

}  // namespace

std::string header_name(const pb::FileDescriptor& file) { return stem(file) + ".fanout.h"; }

absl::StatusOr<std::string> header_text(const pb::FileDescriptor& file) {
  std::string text = absl::Substitute(kPreamble, file.name(), stem(file));
  Names names;
  for (int i = 0; i < file.service_count(); ++i) {
    claim_names(*file.service(i), names);
    text += service_text(*file.service(i));
  }
  if (!names.clash().ok()) return names.clash();
  return text;
}

}  // namespace fanout::proto
