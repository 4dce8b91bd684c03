// Protocol Buffers' own parser transcodes JSON to the wire format and parses that. This one sets
// fields straight from the text.

#include "fanout/json/parse.h"

#include <absl/container/fixed_array.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <google/protobuf/descriptor.h>

#include <algorithm>
#include <cstdint>
#include <exception>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "fanout/base/ascii.h"
#include "fanout/base/text.h"
#include "fanout/base/utf8.h"
#include "fanout/json/map_entries.h"
#include "fanout/json/memory_budget.h"
#include "fanout/json/names.h"
#include "fanout/json/numbers.h"
#include "fanout/json/reader.h"
#include "fanout/json/slot.h"
#include "fanout/json/times.h"
#include "fanout/json/untyped.h"

namespace fanout::internal {
namespace {

namespace pb = google::protobuf;
using Field = pb::FieldDescriptor;
using Kind = JsonReader::Kind;
using pb::Descriptor;
using pb::Message;
using pb::Reflection;

constexpr std::size_t kMostBytesPerByteOfText = 16;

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

// For well-known types, whose fields are known by their order.
FieldSlot slot_at(Message& message, int index) {
  return {message, *message.GetReflection(), *message.GetDescriptor()->field(index)};
}

class Parser {
 public:
  Parser(std::string_view text, const JsonParseOptions& options)
      : text_(text),
        reader_(text),
        ignore_unknown_(options.ignore_unknown_fields),
        memory_limit_(std::max(options.max_memory_bytes, kMostBytesPerByteOfText * text.size())),
        budget_(memory_limit_) {}

  absl::Status parse(Message& message) {
    return parse_with([&] {
      message.Clear();
      read_whole_message(message);
    });
  }

  absl::Status parse_array(absl::FunctionRef<Message&()> add) {
    return parse_with([&] {
      if (skip_null()) return;
      reader_.read_array([&] {
        Message& message = add();
        const bool is_value =
            message.GetDescriptor()->well_known_type() == Descriptor::WELLKNOWNTYPE_VALUE;
        if (is_value || !skip_null()) return read_whole_message(message);
        budget_.allocate(message, *message.GetDescriptor());
        check_required_fields(message);
      });
    });
  }

 private:
  // How an object has named a field so far. kPostponed is a similar name whose value is still
  // unread.
  enum class Naming : std::uint8_t { kNone, kSimilar, kPostponed, kExact };

  // A member whose value is still to be read.
  struct Postponed {
    const Field* field;
    std::size_t offset;
  };

  template <class Read>
  absl::Status parse_with(Read read) {
    if (const std::size_t offset = find_invalid_utf8(text_); offset != std::string_view::npos) {
      return absl::InvalidArgumentError(absl::StrCat("it is not UTF-8 at byte ", offset));
    }
    try {
      read();
      reader_.finish();
      return {};
    } catch (const JsonError& error) {
      return absl::InvalidArgumentError(error.problem + place(error.offset));
    } catch (const MemoryBudget::Exceeded&) {
      return absl::ResourceExhaustedError(absl::StrCat("its values would take over ", memory_limit_,
                                                       " bytes of memory",
                                                       place(reader_.offset())));
    } catch (const std::exception& error) {
      return absl::InternalError(error.what() + place(reader_.offset()));
    }
  }

  std::string place(std::size_t offset) const {
    const std::string field =
        field_ != nullptr ? absl::StrCat(" in field \"", field_->name(), "\"") : "";
    return absl::StrCat(field, " at byte ", offset);
  }

  bool skip_null() {
    if (reader_.peek() != Kind::kNull) return false;
    reader_.skip();
    return true;
  }

  void read_whole_message(Message& message) {
    read_message(message, *message.GetDescriptor());
    check_required_fields(message);
  }

  void check_required_fields(const Message& message) const {
    if (message.IsInitialized()) return;
    reader_.fail("it lacks required fields: " + message.InitializationErrorString());
  }

  void read_message(Message& message, const Descriptor& type) {
    budget_.allocate(message, type);
    switch (type.well_known_type()) {
      case Descriptor::WELLKNOWNTYPE_UNSPECIFIED:
        return read_members(message, type);
      case Descriptor::WELLKNOWNTYPE_VALUE:
      case Descriptor::WELLKNOWNTYPE_STRUCT:
      case Descriptor::WELLKNOWNTYPE_LISTVALUE:
        return read_untyped(reader_, budget_, message);
      case Descriptor::WELLKNOWNTYPE_TIMESTAMP:
        return store_time(message, type, read_timestamp(reader_));
      case Descriptor::WELLKNOWNTYPE_DURATION:
        return store_time(message, type, read_duration(reader_));
      case Descriptor::WELLKNOWNTYPE_FIELDMASK:
        return read_field_mask(message);
      case Descriptor::WELLKNOWNTYPE_ANY:
        return read_any(message);
      default:  // A wrapper is written as its one field.
        read_value(slot_at(message, 0));
    }
  }

  // Of members for one field the last counts, but a similar name never beats the exact one: an API
  // may have both "e" and "E", for different things. `type_url` is given inside an Any.
  void read_members(Message& message, const Descriptor& type, std::string_view type_url = {}) {
    const Reflection& reflection = *message.GetReflection();
    absl::FixedArray<Naming, 64> namings(type.field_count(), Naming::kNone);
    std::vector<Postponed> postponed;
    int expected = 0;
    reader_.read_object([&](std::string_view name) {
      const auto [field, is_exact] = find_field(type, name, expected);
      if (is_exact) {
        expected = field->index() + 1;
        const Naming before = std::exchange(namings[field->index()], Naming::kExact);
        if (before == Naming::kSimilar || before == Naming::kPostponed)
          ignore_second_spelling(*field);
        read_member({message, reflection, *field}, before != Naming::kNone);
      } else if (field != nullptr) {
        read_similar_member({message, reflection, *field}, namings[field->index()], postponed);
      } else if (const Field* extension = find_extension(message, name)) {
        read_member({message, reflection, *extension}, true);
      } else {
        skip_unknown(name, type_url);
      }
    });
    for (const auto [field, offset] : postponed) {
      if (namings[field->index()] != Naming::kPostponed) continue;
      JsonReader after_object = std::exchange(reader_, reader_.from(offset));
      read_member({message, reflection, *field}, true);
      reader_ = std::move(after_object);
    }
  }

  // The exact name may yet follow, and this value need not even be of the field's type. So a scalar
  // waits for the end of the object. What can nest does not, or each level would be scanned again.
  void read_similar_member(const FieldSlot& slot, Naming& naming,
                           std::vector<Postponed>& postponed) {
    if (naming == Naming::kExact) {
      ignore_second_spelling(slot.field);
    } else {
      const bool takes_nested = slot.field.is_repeated() || slot.field.message_type() != nullptr;
      const Kind kind = reader_.peek();
      if (takes_nested && (kind == Kind::kObject || kind == Kind::kArray)) {
        naming = Naming::kSimilar;
        return read_member(slot, true);
      }
      naming = Naming::kPostponed;
      postponed.push_back({&slot.field, reader_.offset()});
    }
    reader_.skip();
  }

  void ignore_second_spelling(const Field& field) {
    if (ignore_unknown_) return;
    field_ = &field;
    reader_.fail("its name is spelt in two ways");
  }

  void skip_unknown(std::string_view name, std::string_view type_url) {
    constexpr std::size_t kMostQuoted = 60;
    if (!type_url.empty() && name == "@type") {
      if (reader_.read_string() != type_url) reader_.fail("an Any has two types");
    } else if (ignore_unknown_) {
      reader_.skip();
    } else {
      reader_.fail("unknown field \"" + absl::CHexEscape(to_absl(name.substr(0, kMostQuoted))) +
                   "\"");
    }
  }

  void read_member(const FieldSlot& slot, bool may_be_set) {
    const Field& field = slot.field;
    const Field* const outer = std::exchange(field_, &field);
    if (may_be_set) slot.clear();
    if (reader_.peek() == Kind::kNull && (field.is_repeated() || !null_is_a_value(field))) {
      reader_.skip();
    } else if (field.is_repeated()) {
      field.is_map() ? read_map(slot) : read_list(slot);
    } else {
      const pb::OneofDescriptor* oneof = field.real_containing_oneof();
      if (oneof != nullptr && slot.reflection.HasOneof(slot.message, oneof)) {
        reader_.fail("its oneof is set already");
      }
      read_value(slot);
    }
    field_ = outer;
  }

  // A null keeps its place, since the elements of one list often go with those of another.
  void read_list(const FieldSlot& list) {
    const bool takes_null = null_is_a_value(list.field);
    reader_.read_array([&] {
      if (takes_null || !skip_null()) {
        read_value(list);
      } else if (const Descriptor* type = list.field.message_type()) {
        budget_.allocate(list.new_message(), *type);
      } else {
        list.store_default(reader_);
      }
    });
  }

  void read_map(const FieldSlot& map) {
    const Descriptor& type = *map.field.message_type();
    const bool takes_null = null_is_a_value(*type.field(1));
    const std::size_t first = map_notes_.size();
    int index = 0;
    budget_.enter_map();
    reader_.read_object([&](std::string_view name) {
      Message& entry = map.new_message();
      const FieldSlot key{entry, *entry.GetReflection(), *type.field(0)};
      budget_.allocate(sizeof(std::string) + name.size() + sizeof(MapEntryNote));
      key.store_scalar(reader_, name);
      const std::uint64_t number = map_key_number(reader_, key, name);
      const bool has_value =
          (takes_null || !skip_null()) && read_value({entry, key.reflection, *type.field(1)});
      map_notes_.push_back({number, index++, has_value});
    });
    budget_.leave_map();
    keep_last_entries(map, std::span(map_notes_).subspan(first));
    map_notes_.resize(first);
  }

  // False if the value was an enum's unknown name, and was skipped.
  bool read_value(const FieldSlot& slot) {
    const Field::CppType type = slot.field.cpp_type();
    if (type == Field::CPPTYPE_ENUM) return read_enum(slot);
    if (type == Field::CPPTYPE_MESSAGE) {
      read_message(slot.new_message(), *slot.field.message_type());
    } else if (type == Field::CPPTYPE_STRING) {
      store_string(slot, reader_.read_string());
    } else if (reader_.peek() == Kind::kString) {
      slot.store_scalar(reader_, reader_.read_string());
    } else if (type == Field::CPPTYPE_BOOL) {
      slot.store(&Reflection::SetBool, &Reflection::AddBool, reader_.read_bool());
    } else {
      slot.store_scalar(reader_, reader_.read_number());
    }
    return true;
  }

  void store_string(const FieldSlot& slot, std::string_view text) {
    budget_.allocate(sizeof(std::string) + text.size());
    slot.store_scalar(reader_, text);
  }

  bool read_enum(const FieldSlot& slot) {
    int number = 0;
    if (reader_.peek() == Kind::kString) {
      const std::string_view name = reader_.read_string();
      if (is_json_number(name)) {
        number = to_integer<int>(reader_, name);
      } else if (const auto* value = find_enum_value(*slot.field.enum_type(), name)) {
        number = value->number();
      } else if (ignore_unknown_) {
        return false;
      } else {
        reader_.fail(absl::StrCat("expected a value of ", slot.field.enum_type()->full_name()));
      }
    } else if (!skip_null()) {
      number = to_integer<int>(reader_, reader_.read_number());
    }
    slot.store(&Reflection::SetEnumValue, &Reflection::AddEnumValue, number);
    return true;
  }

  static void store_time(Message& message, const Descriptor& type, SecondsAndNanos time) {
    const Reflection& reflection = *message.GetReflection();
    reflection.SetInt64(&message, type.field(0), time.seconds);
    reflection.SetInt32(&message, type.field(1), time.nanos);
  }

  // The next two are not inlined, so that their variables take no room in each frame of recursion.
  [[gnu::noinline]] void read_field_mask(Message& mask) {
    static constexpr ascii::ByteSet kAllowed = ascii::alphanumerics_and("_.*");
    for (std::string_view paths = reader_.read_string(); !paths.empty();) {
      std::string path;
      for (const char c : ascii::trim(ascii::take_until(paths, ','))) {
        if (!kAllowed[static_cast<unsigned char>(c)])
          reader_.fail("expected paths such as \"a,b.c\"");
        if (c != ascii::to_lower(c) && !path.empty() && path.back() != '.') path += '_';
        path += ascii::to_lower(c);
      }
      if (!path.empty()) store_string(slot_at(mask, 0), path);
    }
  }

  [[gnu::noinline]] void read_any(Message& any) {
    JsonReader ahead = reader_.from(reader_.offset());
    if (!ahead.find_member("@type")) {
      return reader_.read_object([&](auto /*name*/) { reader_.fail("an Any needs \"@type\""); });
    }
    // What comes before the type is read twice. Counting it bounds the time of nested ones.
    budget_.allocate(ahead.offset() - reader_.offset());
    const std::string url(ahead.read_string());
    const Descriptor* type =
        any.GetDescriptor()->file()->pool()->FindMessageTypeByName(url.substr(url.rfind('/') + 1));
    if (type == nullptr) reader_.fail("the type of an Any is not linked into this program");
    const std::unique_ptr<Message> packed(
        any.GetReflection()->GetMessageFactory()->GetPrototype(type)->New());
    if (type->well_known_type() == Descriptor::WELLKNOWNTYPE_UNSPECIFIED) {
      read_members(*packed, *type, url);
    } else {
      reader_.read_object([&](std::string_view name) {
        if (name != "value") return skip_unknown(name, url);
        packed->Clear();
        read_message(*packed, *type);
      });
    }
    check_required_fields(*packed);
    budget_.allocate(packed->ByteSizeLong());
    store_string(slot_at(any, 0), url);
    slot_at(any, 1).store<std::string>(&Reflection::SetString, &Reflection::AddString,
                                       packed->SerializeAsString());
  }

  const std::string_view text_;
  JsonReader reader_;
  const bool ignore_unknown_;
  const std::size_t memory_limit_;
  MemoryBudget budget_;
  std::vector<MapEntryNote> map_notes_;  // Of the maps that are being read, outermost first.
  const Field* field_ = nullptr;         // The innermost that is being read, for errors.
};

}  // namespace

absl::Status parse_json(std::string_view text, Message& message, const JsonParseOptions& options) {
  return Parser(text, options).parse(message);
}

absl::Status parse_json_array(std::string_view text, absl::FunctionRef<Message&()> add,
                              const JsonParseOptions& options) {
  return Parser(text, options).parse_array(add);
}

}  // namespace fanout::internal
