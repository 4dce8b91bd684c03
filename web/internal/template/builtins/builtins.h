#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "fanout/web/internal/template/builtins/inputs.h"
#include "fanout/web/internal/template/program.h"
#include "fanout/web/internal/template/type.h"

namespace fanout::web::internal::templates {

// What an argument of a builtin may be.
struct Requirement {
  bool (*is_met_by)(const Type& type);
  bool takes_undefined = false;
  bool reads_elements = false;  // So those of a list must have settled, and a wrapper is its value.
};

struct BuiltinParameter {
  std::string_view name;
  Requirement requirement;
  std::optional<Value> fallback{};
};

// An operator, filter, test, method or function that needs all its arguments and never waits. Its
// result depends on them alone, so for literals it is worked out once, by `load`. Several may have
// one name: the first that suits the arguments is used.
struct Builtin {
  std::string_view name;  // As "+", "|upper", "is even", ".items" or "range".
  std::vector<BuiltinParameter> parameters;

  // Nothing if the arguments do not suit.
  std::optional<Type> (*result)(const std::vector<Type>& arguments);
  Value (*apply)(Inputs inputs);

  // Throws ValueError for a literal that is wrong whatever the other operands are.
  void (*check_literals)(const std::vector<Term>& operands) = nullptr;
};

const std::vector<Builtin>& builtins();

// Throws TemplateError if `value` is undefined, and that operand of the builtin `term` may not be.
void check_defined(const Term& term, std::size_t operand, const Value& value);

// Applies the builtin of `term` to the values of its operands. Throws TemplateError.
Value apply_builtin(const Term& term, Inputs inputs);

}  // namespace fanout::web::internal::templates
