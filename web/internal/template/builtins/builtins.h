#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "fanout/web/internal/template/function.h"
#include "fanout/web/internal/template/type.h"

namespace fanout::web::internal::templates {

// What an argument of a builtin may be.
struct Requirement {
  bool (*is_met_by)(const Type& type);
  bool takes_undefined = false;
  bool reads_elements = false;  // So those of a list must have settled.
};

struct BuiltinParameter {
  std::string_view name;
  Requirement requirement;
  std::optional<Value> fallback{};
};

// An operator, filter, test, method or function that needs all its arguments and never waits.
// Several may have one name: the first that suits the arguments is used.
struct Builtin {
  std::string_view name;  // As "+", "|upper", "is even", ".items" or "range".
  std::vector<BuiltinParameter> parameters;
  std::optional<Type> (*result)(
      const std::vector<Type>& arguments);  // Nothing if they do not suit.
  Value (*apply)(Arguments arguments);
};

const std::vector<Builtin>& builtins();

// A pair is a record with the fields "0" and "1", such as an entry of a map.
Type pair_of(Type first, Type second);

}  // namespace fanout::web::internal::templates
