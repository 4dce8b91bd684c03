#pragma once

// What differs between the versions of Protocol Buffers that have editions and those that do not.
// Edition 2023 came with version 27, and edition 2024 with version 32.

#include <google/protobuf/compiler/code_generator.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>

#include <cstdint>
#include <vector>

#if GOOGLE_PROTOBUF_VERSION >= 5027000
#include <google/protobuf/cpp_features.pb.h>
#endif

namespace fanout::proto {

// Which accessors protoc writes for a string or bytes field.
enum class StringAccessors : std::uint8_t {
  kString,  // mutable_NAME() gives the std::string.
  kView,    // A singular field has only set_NAME(). The default from edition 2024.
  kOther,   // Those of a Cord, or none that are public.
};

// A generator that tells protoc which syntaxes and editions the plugin takes.
class EditionsGenerator : public google::protobuf::compiler::CodeGenerator {
 public:
  static StringAccessors string_accessors(const google::protobuf::FieldDescriptor& field) {
    if (field.options().ctype() != google::protobuf::FieldOptions::STRING) {
      return StringAccessors::kOther;
    }
#if GOOGLE_PROTOBUF_VERSION >= 5027000
    const auto type = GetResolvedSourceFeatures(field).GetExtension(::pb::cpp).string_type();
    if (type == ::pb::CppFeatures::VIEW) return StringAccessors::kView;
    if (type == ::pb::CppFeatures::CORD) return StringAccessors::kOther;
#endif
    return StringAccessors::kString;
  }

#if GOOGLE_PROTOBUF_VERSION >= 5027000
  std::uint64_t GetSupportedFeatures() const override {
    return FEATURE_PROTO3_OPTIONAL | FEATURE_SUPPORTS_EDITIONS;
  }

  google::protobuf::Edition GetMinimumEdition() const override {
    return google::protobuf::EDITION_PROTO2;
  }

  google::protobuf::Edition GetMaximumEdition() const override {
    return GOOGLE_PROTOBUF_VERSION >= 6032000 ? google::protobuf::EDITION_2024
                                              : google::protobuf::EDITION_2023;
  }

  // Without this, the features of C++ would not get their edition's defaults.
  std::vector<const google::protobuf::FieldDescriptor*> GetFeatureExtensions() const override {
    return {google::protobuf::GetExtensionReflection(::pb::cpp)};
  }
#else
  std::uint64_t GetSupportedFeatures() const override { return FEATURE_PROTO3_OPTIONAL; }
#endif
};

}  // namespace fanout::proto
