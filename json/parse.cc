// Protocol Buffers' own parser transcodes JSON to the wire format and parses that. This one sets
// fields straight from the text, and leaves only the rarer well-known types to the other.

#include "fanout/json/parse.h"

#include <absl/strings/charconv.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/timestamp.pb.h>
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/time_util.h>

#include <charconv>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>

#include "fanout/base/text.h"
#include "fanout/base/utf8.h"
#include "fanout/json/reader.h"

namespace fanout::internal {
namespace {

namespace pb = google::protobuf;
using Field = pb::FieldDescriptor;
using Kind = JsonReader::Kind;
using pb::Descriptor;
using pb::Message;
using pb::Reflection;

// Descriptors give a std::string or an absl::string_view, by version.
std::string_view view(const auto& name) { return {name.data(), name.size()}; }

// Members mostly come in the order of their fields, so the search begins at `first`.
const Field* find_field(const Descriptor& type, std::string_view name, int first) {
  const int count = type.field_count();
  for (int i = first; i < first + count; ++i) {
    const Field* field = type.field(i < count ? i : i - count);
    if (name == view(field->json_name()) || name == view(field->name())) return field;
  }
  return nullptr;
}

const Field* find_extension(const Message& message, std::string_view name) {
  if (!name.starts_with('[') || !name.ends_with(']')) return nullptr;
  return message.GetReflection()->FindKnownExtensionByName(
      std::string(name.substr(1, name.size() - 2)));
}

// For other types, null means that the field is not set.
bool null_is_a_value(const Field& field) {
  if (const Descriptor* type = field.message_type()) {
    return type->well_known_type() == Descriptor::WELLKNOWNTYPE_VALUE;
  }
  return field.enum_type() != nullptr &&
         view(field.enum_type()->full_name()) == "google.protobuf.NullValue";
}

// Where a value goes: into a singular field, or at the end of a repeated one.
struct Slot {
  template <class T>
  using Setter = void (Reflection::*)(Message*, const Field*, T) const;

  template <class T>
  void store(Setter<T> set, Setter<T> add, T value) const {
    (reflection.*(field.is_repeated() ? add : set))(&message, &field, std::move(value));
  }

  Message& new_message() const {
    return field.is_repeated() ? *reflection.AddMessage(&message, &field)
                               : *reflection.MutableMessage(&message, &field);
  }

  Message& message;
  const Reflection& reflection;
  const Field& field;
};

Slot slot_of(Message& message, int number) {
  return {message, *message.GetReflection(), *message.GetDescriptor()->FindFieldByNumber(number)};
}

class Parser {
 public:
  Parser(std::string_view text, const JsonParseOptions& options)
      : reader_(text), options_(options) {}

  absl::Status parse(Message& message) {
    try {
      read_message(message);
      reader_.finish();
      return {};
    } catch (const JsonError& error) {
      const std::string field =
          field_ != nullptr ? absl::StrCat(" in field \"", field_->name(), "\"") : "";
      return absl::InvalidArgumentError(
          absl::StrCat(error.problem, field, " at byte ", error.offset));
    }
  }

 private:
  void read_message(Message& message) {
    const Descriptor& type = *message.GetDescriptor();
    switch (type.well_known_type()) {
      case Descriptor::WELLKNOWNTYPE_UNSPECIFIED:
        return read_members(message, type);
      case Descriptor::WELLKNOWNTYPE_VALUE:
        return read_field(slot_of(message, field_of_value(reader_.peek())));
      case Descriptor::WELLKNOWNTYPE_TIMESTAMP:
        return read_timestamp(message);
      case Descriptor::WELLKNOWNTYPE_ANY:
      case Descriptor::WELLKNOWNTYPE_DURATION:
      case Descriptor::WELLKNOWNTYPE_FIELDMASK:
        return read_with_protobuf(message);
      default:  // Struct, ListValue and the wrappers are written as their one field.
        return read_field(slot_of(message, 1));
    }
  }

  static int field_of_value(Kind kind) {
    if (kind == Kind::kObject) return pb::Value::kStructValueFieldNumber;
    if (kind == Kind::kArray) return pb::Value::kListValueFieldNumber;
    if (kind == Kind::kString) return pb::Value::kStringValueFieldNumber;
    if (kind == Kind::kNumber) return pb::Value::kNumberValueFieldNumber;
    if (kind == Kind::kBool) return pb::Value::kBoolValueFieldNumber;
    return pb::Value::kNullValueFieldNumber;
  }

  void read_members(Message& message, const Descriptor& type) {
    const Reflection& reflection = *message.GetReflection();
    const Field* const outer = field_;
    int expected = 0;
    reader_.read_object([&](std::string_view name) {
      const Field* field = find_field(type, name, expected);
      if (field != nullptr) {
        expected = field->index() + 1;
      } else {
        field = find_extension(message, name);
      }
      if (field == nullptr) return skip_unknown(name);
      field_ = field;
      read_member({message, reflection, *field});
      field_ = outer;
    });
  }

  void skip_unknown(std::string_view name) {
    constexpr std::size_t kMostQuoted = 60;
    if (!options_.ignore_unknown_fields) {
      reader_.fail("unknown field \"" + absl::CHexEscape(to_absl(name.substr(0, kMostQuoted))) +
                   "\"");
    }
    reader_.skip();
  }

  void read_member(const Slot& slot) {
    const Field& field = slot.field;
    if (reader_.peek() == Kind::kNull && (field.is_repeated() || !null_is_a_value(field))) {
      reader_.skip();
      return;
    }
    const pb::OneofDescriptor* oneof = field.real_containing_oneof();
    if (oneof != nullptr && slot.reflection.HasOneof(slot.message, oneof)) {
      reader_.fail("its oneof is set already");
    }
    read_field(slot);
  }

  void read_field(const Slot& slot) {
    if (!slot.field.is_repeated()) {
      read_value(slot);
    } else if (slot.field.is_map()) {
      reader_.read_object([&](std::string_view key) { read_map_entry(slot, key); });
    } else {
      reader_.read_array([&] { read_value(slot); });
    }
  }

  void read_map_entry(const Slot& map, std::string_view key) {
    Message& entry = map.new_message();
    store_scalar(slot_of(entry, 1), key);
    if (!read_value(slot_of(entry, 2))) map.reflection.RemoveLast(&map.message, &map.field);
  }

  // False if the value was an enum's unknown name, and was skipped.
  bool read_value(const Slot& slot) {
    const Field::CppType type = slot.field.cpp_type();
    if (type == Field::CPPTYPE_ENUM) return read_enum(slot);
    if (type == Field::CPPTYPE_MESSAGE) {
      read_message(slot.new_message());
    } else if (type == Field::CPPTYPE_STRING || reader_.peek() == Kind::kString) {
      store_scalar(slot, reader_.read_string());
    } else if (type == Field::CPPTYPE_BOOL) {
      slot.store(&Reflection::SetBool, &Reflection::AddBool, reader_.read_bool());
    } else {
      store_scalar(slot, reader_.read_number());
    }
    return true;
  }

  bool read_enum(const Slot& slot) {
    int number = 0;
    if (reader_.peek() == Kind::kNull && null_is_a_value(slot.field)) {
      reader_.skip();
    } else if (reader_.peek() != Kind::kString) {
      number = to_integer<int>(reader_.read_number());
    } else {
      const std::string name(reader_.read_string());
      if (const pb::EnumValueDescriptor* value = slot.field.enum_type()->FindValueByName(name)) {
        number = value->number();
      } else if (is_number(name)) {
        number = to_integer<int>(name);
      } else if (options_.ignore_unknown_fields) {
        return false;
      } else {
        reader_.fail(absl::StrCat("expected a value of ", slot.field.enum_type()->full_name()));
      }
    }
    slot.store(&Reflection::SetEnumValue, &Reflection::AddEnumValue, number);
    return true;
  }

  // Any scalar may be quoted, and a map's key always is. Not inlined, so that its variables take no
  // room in the frames of the recursion.
  [[gnu::noinline]] void store_scalar(const Slot& slot, std::string_view text) const {
    using R = Reflection;
    switch (slot.field.cpp_type()) {
      case Field::CPPTYPE_INT32:
        return slot.store(&R::SetInt32, &R::AddInt32, to_integer<std::int32_t>(text));
      case Field::CPPTYPE_INT64:
        return slot.store(&R::SetInt64, &R::AddInt64, to_integer<std::int64_t>(text));
      case Field::CPPTYPE_UINT32:
        return slot.store(&R::SetUInt32, &R::AddUInt32, to_integer<std::uint32_t>(text));
      case Field::CPPTYPE_UINT64:
        return slot.store(&R::SetUInt64, &R::AddUInt64, to_integer<std::uint64_t>(text));
      case Field::CPPTYPE_DOUBLE:
        return slot.store(&R::SetDouble, &R::AddDouble, to_floating<double>(text));
      case Field::CPPTYPE_FLOAT:
        return slot.store(&R::SetFloat, &R::AddFloat, to_floating<float>(text));
      case Field::CPPTYPE_BOOL:
        if (text != "true" && text != "false") reader_.fail("expected true or false");
        return slot.store(&R::SetBool, &R::AddBool, text == "true");
      default:
        return slot.store<std::string>(
            &R::SetString, &R::AddString,
            slot.field.type() == Field::TYPE_BYTES ? to_bytes(text) : std::string(text));
    }
  }

  static bool is_number(std::string_view text) {
    return !text.empty() && JsonReader::number_length(text) == text.size();
  }

  template <class T>
  T to_integer(std::string_view text) const {
    T integer = 0;
    const auto result = std::from_chars(text.begin(), text.end(), integer);
    if (result.ptr == text.end() && result.ec == std::errc()) return integer;
    // 1.0 and 1e3 are integers too, as long as a double is sure to hold them exactly.
    constexpr double kExactBelow = 0x1p53;
    const auto number = to_floating<double>(text);
    if (number != std::trunc(number)) reader_.fail("expected an integer");
    if (std::abs(number) >= kExactBelow || !std::in_range<T>(static_cast<std::int64_t>(number))) {
      reader_.fail("the number is out of range");
    }
    return static_cast<T>(number);
  }

  template <class T>
  T to_floating(std::string_view text) const {
    if (!is_number(text)) {
      if (text == "NaN") return std::numeric_limits<T>::quiet_NaN();
      if (text == "Infinity") return std::numeric_limits<T>::infinity();
      if (text == "-Infinity") return -std::numeric_limits<T>::infinity();
      reader_.fail("expected a number");
    }
    T number = 0;
    const auto result = absl::from_chars(text.data(), text.data() + text.size(), number);
    // One that is too small becomes zero.
    if (result.ec != std::errc() && number != 0) reader_.fail("the number is out of range");
    return number;
  }

  std::string to_bytes(std::string_view text) const {
    std::string bytes;
    if (!absl::Base64Unescape(to_absl(text), &bytes) &&
        !absl::WebSafeBase64Unescape(to_absl(text), &bytes)) {
      reader_.fail("expected base64");
    }
    return bytes;
  }

  [[gnu::noinline]] void read_timestamp(Message& message) {
    pb::Timestamp time;
    if (!pb::util::TimeUtil::FromString(std::string(reader_.read_string()), &time) ||
        time.seconds() < pb::util::TimeUtil::kTimestampMinSeconds ||
        time.seconds() > pb::util::TimeUtil::kTimestampMaxSeconds) {
      reader_.fail("expected a time such as \"2030-01-31T12:00:00Z\"");
    }
    const Slot seconds = slot_of(message, pb::Timestamp::kSecondsFieldNumber);
    const Slot nanos = slot_of(message, pb::Timestamp::kNanosFieldNumber);
    seconds.reflection.SetInt64(&message, &seconds.field, time.seconds());
    nanos.reflection.SetInt32(&message, &nanos.field, time.nanos());
  }

  [[gnu::noinline]] void read_with_protobuf(Message& message) {
    pb::util::JsonParseOptions options;
    options.ignore_unknown_fields = options_.ignore_unknown_fields;
    const std::string text(reader_.skip());
    if (text == "null" || !pb::util::JsonStringToMessage(text, &message, options).ok()) {
      reader_.fail(absl::StrCat("expected a ", message.GetDescriptor()->full_name()));
    }
  }

  JsonReader reader_;
  const JsonParseOptions options_;
  const Field* field_ = nullptr;  // The innermost that is being read, for errors.
};

}  // namespace

absl::Status parse_json(std::string_view text, Message& message, const JsonParseOptions& options) {
  message.Clear();
  if (const std::size_t offset = find_invalid_utf8(text); offset != std::string_view::npos) {
    return absl::InvalidArgumentError(absl::StrCat("it is not UTF-8 at byte ", offset));
  }
  if (absl::Status status = Parser(text, options).parse(message); !status.ok()) return status;
  if (message.IsInitialized()) return {};
  return absl::InvalidArgumentError(
      absl::StrCat("it lacks required fields: ", message.InitializationErrorString()));
}

}  // namespace fanout::internal
