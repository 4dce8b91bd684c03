#include "fanout/json/print.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_format.h>
#include <absl/time/civil_time.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <stdexcept>
#include <string_view>
#include <type_traits>
#include <vector>

#include "fanout/base/json_text.h"
#include "fanout/json/names.h"
#include "fanout/json/times.h"

namespace fanout::internal {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;
using google::protobuf::Struct;

// Twice what a parser accepts by default, and well within a coroutine's stack.
constexpr int kMaxDepth = 200;

// In place of an index, for a field that is not repeated.
constexpr int kSingular = -1;

// A message with its reflection, which costs a virtual call to get.
struct Source {
  explicit Source(const Message& given) : message(given), reflection(*given.GetReflection()) {}

  template <class Singular, class Repeated>
  decltype(auto) get(const FieldDescriptor& field, int index, Singular singular,
                     Repeated repeated) const {
    return index == kSingular ? (reflection.*singular)(message, &field)
                              : (reflection.*repeated)(message, &field, index);
  }

  const Message& message;
  const Reflection& reflection;
};

[[noreturn]] void refuse(const Message& message, const std::string& cause) {
  throw std::runtime_error("cannot write " + std::string(message.GetTypeName()) +
                           " as JSON: " + cause);
}

class Printer {
 public:
  Printer(std::string& out, const JsonPrintOptions& options) : out_(out), options_(options) {}

  void print_message(const Message& message) {
    if (++depth_ > kMaxDepth) refuse(message, "messages are nested over 200 deep");
    const Descriptor& type = *message.GetDescriptor();
    if (type.well_known_type() == Descriptor::WELLKNOWNTYPE_UNSPECIFIED) {
      print_object(Source(message), type);
    } else {
      print_well_known(Source(message), type);
    }
    --depth_;
  }

 private:
  void print_object(const Source& source, const Descriptor& type) {
    out_ += '{';
    for (int i = 0; i < type.field_count(); ++i) {
      const FieldDescriptor& field = *type.field(i);
      if (is_printed(source, field)) print_member(view(field.json_name()), source, field);
    }
    if (type.extension_range_count() > 0) print_extensions(source);
    close('}');
  }

  void print_extensions(const Source& source) {
    std::vector<const FieldDescriptor*> fields;
    source.reflection.ListFields(source.message, &fields);
    for (const FieldDescriptor* field : fields) {
      if (!field->is_extension()) continue;
      print_member('[' + std::string(field->full_name()) + ']', source, *field);
    }
  }

  [[nodiscard]] bool is_printed(const Source& source, const FieldDescriptor& field) const {
    if (field.is_repeated()) {
      return options_.print_defaults || source.reflection.FieldSize(source.message, &field) > 0;
    }
    return prints_default_of(field) || source.reflection.HasField(source.message, &field);
  }

  [[nodiscard]] bool prints_default_of(const FieldDescriptor& field) const {
    // A field that knows whether it is set must not look set to whoever reads the JSON.
    if (!options_.print_defaults || field.has_presence()) return false;
    return options_.print_unspecified || field.enum_type() == nullptr ||
           !view(field.default_value_enum()->name()).ends_with("UNSPECIFIED");
  }

  void print_member(std::string_view name, const Source& source, const FieldDescriptor& field) {
    append_json_string(out_, name);
    out_ += ':';
    print_field(source, field);
    out_ += ',';
  }

  // Each member or element is followed by a comma, and the bracket takes the place of the last.
  void close(char bracket) {
    if (out_.back() == ',') out_.pop_back();
    out_ += bracket;
  }

  void print_field(const Source& source, const FieldDescriptor& field) {
    if (!field.is_repeated()) return print_value(source, field, kSingular);
    const bool is_map = field.is_map();
    out_ += is_map ? '{' : '[';
    const int size = source.reflection.FieldSize(source.message, &field);
    for (int i = 0; i < size; ++i) {
      if (is_map) {
        print_entry(Source(source.reflection.GetRepeatedMessage(source.message, &field, i)),
                    *field.message_type());
      } else {
        print_value(source, field, i);
      }
      out_ += ',';
    }
    close(is_map ? '}' : ']');
  }

  void print_entry(const Source& entry, const Descriptor& type) {
    const std::size_t key = out_.size();
    print_value(entry, *type.field(0), kSingular);
    if (out_[key] != '"') {  // A key is a string even if it is a number or a bool.
      out_.insert(key, 1, '"');
      out_ += '"';
    }
    out_ += ':';
    print_value(entry, *type.field(1), kSingular);
  }

  void print_value(const Source& source, const FieldDescriptor& field, int index) {
    using R = Reflection;
    const auto get = [&](auto singular, auto repeated) {
      return source.get(field, index, singular, repeated);
    };
    switch (field.cpp_type()) {
      case FieldDescriptor::CPPTYPE_INT32:
        return append_json_number(out_, get(&R::GetInt32, &R::GetRepeatedInt32));
      case FieldDescriptor::CPPTYPE_UINT32:
        return append_json_number(out_, get(&R::GetUInt32, &R::GetRepeatedUInt32));
      case FieldDescriptor::CPPTYPE_INT64:
        return print_quoted(get(&R::GetInt64, &R::GetRepeatedInt64));
      case FieldDescriptor::CPPTYPE_UINT64:
        return print_quoted(get(&R::GetUInt64, &R::GetRepeatedUInt64));
      case FieldDescriptor::CPPTYPE_DOUBLE:
        return append_json_number(out_, get(&R::GetDouble, &R::GetRepeatedDouble));
      case FieldDescriptor::CPPTYPE_FLOAT:
        return append_json_number(out_, get(&R::GetFloat, &R::GetRepeatedFloat));
      case FieldDescriptor::CPPTYPE_BOOL:
        out_ += get(&R::GetBool, &R::GetRepeatedBool) ? "true" : "false";
        return;
      case FieldDescriptor::CPPTYPE_ENUM:
        return print_enum(*field.enum_type(), get(&R::GetEnumValue, &R::GetRepeatedEnumValue));
      case FieldDescriptor::CPPTYPE_STRING:
        return print_text(source, field, index);
      case FieldDescriptor::CPPTYPE_MESSAGE:
        return print_message(
            index == kSingular
                ? source.reflection.GetMessage(source.message, &field)
                : source.reflection.GetRepeatedMessage(source.message, &field, index));
    }
  }

  // JavaScript's numbers cannot hold 64 bits.
  template <class Integer>
  void print_quoted(Integer number) {
    out_ += '"';
    append_json_number(out_, number);
    out_ += '"';
  }

  void print_enum(const google::protobuf::EnumDescriptor& type, int number) {
    if (view(type.full_name()) == "google.protobuf.NullValue") {
      out_ += "null";
    } else if (const auto* value = type.FindValueByNumber(number)) {
      append_json_string(out_, view(value->name()));
    } else {
      append_json_number(out_, number);
    }
  }

  void print_text(const Source& source, const FieldDescriptor& field, int index) {
    const auto& [message, reflection] = source;
    const std::string& text =
        index == kSingular
            ? reflection.GetStringReference(message, &field, &scratch_)
            : reflection.GetRepeatedStringReference(message, &field, index, &scratch_);
    if (field.type() == FieldDescriptor::TYPE_STRING) return append_json_string(out_, text);
    out_.append("\"").append(absl::Base64Escape(text)).append("\"");
  }

  void print_well_known(const Source& source, const Descriptor& type) {
    switch (type.well_known_type()) {
      case Descriptor::WELLKNOWNTYPE_ANY:
      case Descriptor::WELLKNOWNTYPE_FIELDMASK:
        return print_by_library(source.message);
      case Descriptor::WELLKNOWNTYPE_TIMESTAMP:
        return print_timestamp(source, type);
      case Descriptor::WELLKNOWNTYPE_DURATION:
        return print_duration(source, type);
      case Descriptor::WELLKNOWNTYPE_VALUE:
        if (const FieldDescriptor* kind =
                source.reflection.GetOneofFieldDescriptor(source.message, type.oneof_decl(0))) {
          return print_field(source, *kind);
        }
        out_ += "null";
        return;
      case Descriptor::WELLKNOWNTYPE_STRUCT:
        if (&source.reflection == Struct::GetReflection()) {
          return print_struct(static_cast<const Struct&>(source.message));
        }
        [[fallthrough]];
      default:  // A wrapper, Struct or ListValue stands for its only field.
        return print_field(source, *type.field(0));
    }
  }

  // Reflection would copy the map to list it, and so copy a nested value once for each level. A map
  // has no order of its own, so the members are sorted, and equal values give equal text.
  void print_struct(const Struct& object) {
    std::vector<const std::remove_cvref_t<decltype(object.fields())>::value_type*> members;
    members.reserve(object.fields().size());
    for (const auto& member : object.fields()) members.push_back(&member);
    std::ranges::sort(members, {}, [](const auto* member) { return view(member->first); });
    out_ += '{';
    for (const auto* member : members) {
      append_json_string(out_, member->first);
      out_ += ':';
      print_message(member->second);
      out_ += ',';
    }
    close('}');
  }

  void print_timestamp(const Source& source, const Descriptor& type) {
    const std::int64_t seconds = source.reflection.GetInt64(source.message, type.field(0));
    const std::int32_t nanos = source.reflection.GetInt32(source.message, type.field(1));
    if (seconds < kFirstTimestamp || seconds > kLastTimestamp || nanos < 0 || nanos > 999'999'999) {
      refuse(source.message, "it is no time from the year 1 to 9999");
    }
    const absl::CivilSecond time = absl::CivilSecond(1970) + seconds;
    absl::StrAppendFormat(&out_, "\"%04d-%02d-%02dT%02d:%02d:%02d", time.year(), time.month(),
                          time.day(), time.hour(), time.minute(), time.second());
    print_fraction(nanos);
    out_ += "Z\"";
  }

  void print_duration(const Source& source, const Descriptor& type) {
    const std::int64_t seconds = source.reflection.GetInt64(source.message, type.field(0));
    const std::int32_t nanos = source.reflection.GetInt32(source.message, type.field(1));
    const bool is_negative = seconds < 0 || nanos < 0;
    if (seconds < -kLongestDuration || seconds > kLongestDuration || nanos < -999'999'999 ||
        nanos > 999'999'999 || (is_negative && (seconds > 0 || nanos > 0))) {
      refuse(source.message, "its seconds or nanos are out of range, or differ in sign");
    }
    out_ += is_negative ? "\"-" : "\"";
    append_json_number(out_, std::abs(seconds));
    print_fraction(std::abs(nanos));
    out_ += "s\"";
  }

  // Three, six or nine digits, or none.
  void print_fraction(std::int32_t nanos) {
    if (nanos == 0) return;
    absl::StrAppendFormat(&out_, ".%09d", nanos);
    while (out_.ends_with("000")) out_.resize(out_.size() - 3);
  }

  // For the two types that are rare, and have many rules.
  void print_by_library(const Message& message) {
    google::protobuf::util::JsonPrintOptions options;
#if GOOGLE_PROTOBUF_VERSION >= 5026000
    options.always_print_fields_with_no_presence = options_.print_defaults;
#else
    options.always_print_primitive_fields = options_.print_defaults;
#endif
    scratch_.clear();
    const auto status = google::protobuf::util::MessageToJsonString(message, &scratch_, options);
    if (!status.ok()) refuse(message, status.ToString());
    out_ += scratch_;
  }

  std::string& out_;
  const JsonPrintOptions options_;
  std::string scratch_;
  int depth_ = 0;
};

}  // namespace

void print_json(std::string& out, const Message& message, const JsonPrintOptions& options) {
  Printer(out, options).print_message(message);
}

}  // namespace fanout::internal
