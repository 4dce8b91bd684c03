#include "proto/fields.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/substitute.h>
#include <google/protobuf/compiler/cpp/names.h>

#include <vector>

#include "proto/editions.h"

namespace fanout::proto {
namespace {

namespace cpp = google::protobuf::compiler::cpp;
using Field = google::protobuf::FieldDescriptor;

constexpr int kMaxArguments = 8;

constexpr const char* kStruct = R"(
template <>
struct FanoutFields<$0> {
  static constexpr ::std::size_t kCount = $1;

  template <::std::size_t Count>
  static void check_count() {
    static_assert(Count <= kCount, "too many arguments: pass $2a whole $3");
  }
$4};
)";

// The request's type is deduced so that a deprecated field warns only those who set it.
constexpr const char* kSetter = R"code(
  template <class A>
  static ::absl::Status set(::fanout::internal::FieldNumber<$0>, auto& request, A&& argument) {
    using Kind = $1;
    constexpr bool kFits = ::fanout::internal::fits<Kind, A>();
    static_assert(kFits, "argument $0 has the wrong type for $2 ($3)");
    return ::fanout::internal::set_field<Kind>(
        "$2", ::std::forward<A>(argument), $4);
  }
)code";

std::string singular_kind(const Field& field) {
  switch (field.cpp_type()) {
    case Field::CPPTYPE_INT32:
    case Field::CPPTYPE_INT64:
    case Field::CPPTYPE_UINT32:
    case Field::CPPTYPE_UINT64:
      return absl::StrCat("IntegerField<::std::", field.cpp_type_name(), "_t>");
    case Field::CPPTYPE_FLOAT:
    case Field::CPPTYPE_DOUBLE:
      return absl::StrCat("FloatField<", field.cpp_type_name(), ">");
    case Field::CPPTYPE_BOOL:
      return "ExactField<bool>";
    case Field::CPPTYPE_ENUM:
      return absl::StrCat("ExactField<", cpp::QualifiedClassName(field.enum_type()), ">");
    case Field::CPPTYPE_MESSAGE:
      return absl::StrCat("ExactField<", cpp::QualifiedClassName(field.message_type()), ">");
    case Field::CPPTYPE_STRING:
      break;
  }
  return field.type() == Field::TYPE_BYTES ? "BytesField" : "StringField";
}

std::string kind(const Field& field) {
  const std::string prefix = "::fanout::internal::";
  if (field.is_map()) {
    const auto& entry = *field.message_type();
    return absl::StrCat(prefix, "MapField<", prefix, singular_kind(*entry.map_key()), ", ", prefix,
                        singular_kind(*entry.map_value()), ">");
  }
  const std::string singular = prefix + singular_kind(field);
  return field.is_repeated() ? absl::StrCat(prefix, "RepeatedField<", singular, ">") : singular;
}

std::string singular_type(const Field& field) {
  if (field.message_type() != nullptr) return std::string(field.message_type()->full_name());
  if (field.enum_type() != nullptr) return std::string(field.enum_type()->full_name());
  return std::string(field.type_name());
}

// As the .proto file spells it.
std::string declared_type(const Field& field) {
  if (field.is_map()) {
    return absl::StrCat("map<", singular_type(*field.message_type()->map_key()), ", ",
                        singular_type(*field.message_type()->map_value()), ">");
  }
  return (field.is_repeated() ? "repeated " : "") + singular_type(field);
}

bool is_string_with(const Field& field, StringAccessors accessors) {
  return field.cpp_type() == Field::CPPTYPE_STRING &&
         EditionsGenerator::string_accessors(field) == accessors;
}

// The `access` that set_field() takes.
std::string accessor(const Field& field) {
  const std::string name = cpp::FieldName(&field);
  if (field.is_repeated() || field.cpp_type() == Field::CPPTYPE_MESSAGE ||
      is_string_with(field, StringAccessors::kString)) {
    return absl::Substitute("[&] { return request.mutable_$0(); }", name);
  }
  if (is_string_with(field, StringAccessors::kView)) {
    return absl::Substitute("[&](auto& text) { request.set_$0(::std::move(text)); }", name);
  }
  return absl::Substitute("[&](auto value) { request.set_$0(value); }", name);
}

bool takes_argument(const Field* field) {
  return field != nullptr && field->real_containing_oneof() == nullptr &&
         !is_string_with(*field, StringAccessors::kOther);
}

}  // namespace

std::string fields_struct(const google::protobuf::Descriptor& request) {
  std::vector<std::string> names;
  std::string setters;
  for (int number = 1; number <= kMaxArguments; ++number) {
    const Field* field = request.FindFieldByNumber(number);
    if (!takes_argument(field)) break;
    names.emplace_back(field->name());
    absl::SubstituteAndAppend(&setters, kSetter, number, kind(*field), field->full_name(),
                              declared_type(*field), accessor(*field));
  }
  const std::string most =
      names.empty() ? "none or " : absl::StrCat("at most (", absl::StrJoin(names, ", "), ") or ");
  return absl::Substitute(kStruct, cpp::QualifiedClassName(&request), names.size(), most,
                          request.full_name(), setters);
}

}  // namespace fanout::proto
