// These types are filled through their own classes. By reflection each Struct would be a list of
// entries, and reading it as a map would copy a nested value once for each level above it.

#include "fanout/json/untyped.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/struct.pb.h>

#include <string>
#include <string_view>

#include "fanout/json/numbers.h"

namespace fanout::internal {
namespace {

namespace pb = google::protobuf;
using Kind = JsonReader::Kind;

bool is_integer_beyond_doubles(std::string_view number) {
  constexpr std::string_view kLastExact = "9007199254740992";
  if (number.starts_with('-')) number.remove_prefix(1);
  if (number.size() < kLastExact.size()) return false;
  return number.find_first_of(".eE") == std::string_view::npos &&
         (number.size() > kLastExact.size() || number > kLastExact);
}

class UntypedParser {
 public:
  UntypedParser(JsonReader& reader, MemoryBudget& budget) : reader_(reader), budget_(budget) {}

  template <class T>
  void read_as(pb::Message& message) {
    if (message.GetReflection() == T::GetReflection()) return read(static_cast<T&>(message));
    // A DynamicMessage is of another class, and has only the wire format in common.
    T generated;
    read(generated);
    if (!message.ParseFromString(generated.SerializeAsString())) reader_.fail("it nests too deep");
  }

 private:
  void read(pb::Value& value) {
    switch (reader_.peek()) {
      case Kind::kObject:
        return read(*value.mutable_struct_value());
      case Kind::kArray:
        return read(*value.mutable_list_value());
      case Kind::kString:
        return set_string(value, reader_.read_string());
      case Kind::kNumber:
        return set_number(value, reader_.read_number());
      case Kind::kBool:
        return value.set_bool_value(reader_.read_bool());
      case Kind::kNull:
        reader_.skip();
        return value.set_null_value(pb::NULL_VALUE);
    }
  }

  void read(pb::Struct& object) {
    constexpr std::size_t kFirstBuckets = 8 * sizeof(void*);
    budget_.allocate(sizeof object);
    auto& members = *object.mutable_fields();
    reader_.read_object([&](std::string_view name) {
      if (members.empty()) budget_.allocate(kFirstBuckets);
      budget_.allocate(sizeof(std::string) + name.size() + sizeof(pb::Value));
      pb::Value& value = members[std::string(name)];
      value.Clear();  // The name may have come before.
      read(value);
    });
  }

  void read(pb::ListValue& list) {
    budget_.allocate(sizeof list);
    reader_.read_array([&] {
      budget_.allocate(sizeof(pb::Value));
      read(*list.add_values());
    });
  }

  void set_string(pb::Value& value, std::string_view text) {
    budget_.allocate(sizeof(std::string) + text.size());
    value.set_string_value(std::string(text));
  }

  void set_number(pb::Value& value, std::string_view number) {
    if (is_integer_beyond_doubles(number)) return set_string(value, number);
    value.set_number_value(to_floating<double>(reader_, number));
  }

  JsonReader& reader_;
  MemoryBudget& budget_;
};

}  // namespace

void read_untyped(JsonReader& reader, MemoryBudget& budget, pb::Message& message) {
  UntypedParser parser(reader, budget);
  switch (message.GetDescriptor()->well_known_type()) {
    case pb::Descriptor::WELLKNOWNTYPE_STRUCT:
      return parser.read_as<pb::Struct>(message);
    case pb::Descriptor::WELLKNOWNTYPE_LISTVALUE:
      return parser.read_as<pb::ListValue>(message);
    default:
      return parser.read_as<pb::Value>(message);
  }
}

}  // namespace fanout::internal
