// The half of ExpressionChecker that deals with functions, methods, filters and tests.

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "fanout/web/internal/html/html_rules.h"
#include "fanout/web/internal/template/builtins/builtins.h"
#include "fanout/web/internal/template/check/check_expression.h"

namespace fanout::web::internal::templates {
namespace {

using Kind = Term::Kind;
using TypeKind = Type::Kind;

// The name of the element in what a filter such as map does to each. No template can spell it.
constexpr const char* kElement = "the element";

std::string describe(std::string_view builtin) {
  if (builtin.starts_with('|')) return "the filter " + std::string(builtin.substr(1));
  if (builtin.starts_with('.')) return "the method " + std::string(builtin.substr(1));
  if (builtin.starts_with("is ")) return "the test " + std::string(builtin.substr(3));
  return builtin == "range" ? "range" : "the operator " + std::string(builtin);
}

[[noreturn]] void refuse_unknown(std::string_view name, const Position& position,
                                 const Functions& functions) {
  if (name == "|safe") {
    position.fail("there is no filter safe: pass a TrustedHtml from C++, declared as html");
  }
  if (name == "|tojson") {
    position.fail(
        "the filter tojson is not needed: in <script type=application/json> a value is JSON");
  }
  if (is_one_of(name, {"|e", "|escape", "|forceescape", "|urlencode"})) {
    position.fail(describe(name) + " is not needed: each value is escaped for its place");
  }
  if (name == "is none") position.fail("the test none is not supported: write `is not defined`");
  std::vector<std::string> known = {"|default", "|map", "|selectattr", "|rejectattr", "is failed"};
  for (const Builtin& builtin : builtins()) known.emplace_back(builtin.name);
  for (const auto& function : functions) known.push_back('|' + function.first);
  const std::size_t prefix = name.starts_with("is ") ? 3 : 1;
  std::erase_if(
      known, [&](const std::string& other) { return !other.starts_with(name.substr(0, prefix)); });
  for (std::string& other : known) other.erase(0, prefix);
  position.fail(describe(name) + " is not supported" + suggestion(name.substr(prefix), known));
}

// Nothing unless the arguments suit it. `places` says which parameter each is for.
std::optional<Type> result_of(const Builtin& builtin, const std::vector<Term>& arguments,
                              const std::vector<std::size_t>& places) {
  std::vector<Type> types;
  for (const BuiltinParameter& parameter : builtin.parameters) {
    const auto given = std::ranges::find(places, types.size());
    if (given == places.end() && !parameter.fallback) return std::nullopt;
    types.push_back(given == places.end() ? Type{kind_of(parameter.fallback->kind())}
                                          : arguments[given - places.begin()].type);
    if (!parameter.requirement.is_met_by(types.back())) return std::nullopt;
  }
  return builtin.result(types);
}

std::string_view literal_text(const Expression& expression) {
  if (expression.constant.kind() != Value::Kind::kString) {
    expression.position.fail("this name must be written out, in quotes");
  }
  return expression.constant.text();
}

// The element, or its field if there is a `path` such as "price.cents".
Expression element_or_field(const Position& position, const Expression* path) {
  Expression result{Expression::Kind::kName, position, kElement};
  if (path == nullptr) return result;
  const std::vector<std::string> names = absl::StrSplit(std::string(literal_text(*path)), '.');
  Nesting::check(static_cast<int>(names.size()), position);
  for (const std::string& name : names) {
    result = {Expression::Kind::kAttribute, path->position, name, {std::move(result)}};
  }
  return result;
}

// The filter or test that rest[0] names, of `subject` and the other arguments.
Expression named_by(Expression::Kind kind, Expression subject, std::span<const Expression> rest) {
  Expression result{
      kind, rest[0].position, std::string(literal_text(rest[0])), {std::move(subject)}};
  result.operands.insert(result.operands.end(), rest.begin() + 1, rest.end());
  return result;
}

}  // namespace

std::vector<std::size_t> match_arguments(const std::vector<std::string>& parameters,
                                         const std::vector<std::string>& keywords,
                                         std::string& problem) {
  std::vector<std::size_t> places;
  for (const std::string& keyword : keywords) {
    const std::size_t place = keyword.empty()
                                  ? places.size()
                                  : std::ranges::find(parameters, keyword) - parameters.begin();
    if (place >= parameters.size()) {
      problem = keyword.empty()
                    ? " has too many arguments"
                    : " has no argument " + in_quotes(keyword) + suggestion(keyword, parameters);
    } else if (std::ranges::count(places, place) > 0) {
      problem = " is given " + in_quotes(keyword) + " twice";
    }
    if (!problem.empty()) break;
    places.push_back(place);
  }
  return places;
}

Term ExpressionChecker::apply(std::string_view name, const Position& position,
                              std::vector<Term> arguments,
                              const std::vector<std::string>& keywords) {
  std::optional<std::string> problem;
  for (const Builtin& builtin : builtins()) {
    if (builtin.name != name) continue;
    std::vector<std::string> names;
    for (const BuiltinParameter& parameter : builtin.parameters) names.emplace_back(parameter.name);
    const std::vector<std::size_t> places = match_arguments(
        names, keywords.empty() ? std::vector<std::string>(arguments.size()) : keywords,
        problem.emplace());
    const std::optional<Type> type =
        problem->empty() ? result_of(builtin, arguments, places) : std::nullopt;
    if (!type) continue;

    Term term = make_term(Kind::kBuiltin, *type, position, {});
    term.builtin = &builtin;
    for (const BuiltinParameter& parameter : builtin.parameters) {
      const auto given = std::ranges::find(places, term.operands.size());
      Term argument = given == places.end() ? constant(*parameter.fallback, position)
                                            : std::move(arguments[given - places.begin()]);
      if (parameter.requirement.reads_elements) argument = settled(std::move(argument));
      term.operands.push_back(std::move(argument));
    }
    return term;
  }
  if (!problem) refuse_unknown(name, position, resources_.functions);
  if (!problem->empty() && !keywords.empty()) position.fail(describe(name) + *problem);
  std::vector<std::string> types;
  for (const Term& argument : arguments) types.push_back(to_string(argument.type));
  position.fail(describe(name) + " cannot take " + absl::StrJoin(types, " and "));
}

// The arguments are `first`, and then the operands of `expression` that come after as many.
Term ExpressionChecker::apply(std::string_view name, const Expression& expression,
                              std::vector<Term> first) {
  std::vector<std::string> keywords(first.size());
  for (const Expression& operand : std::span(expression.operands).subspan(first.size())) {
    first.push_back(check(operand));
    keywords.push_back(operand.keyword);
  }
  return apply(name, expression.position, std::move(first), keywords);
}

Term ExpressionChecker::call_function(const std::string& name, const Position& position,
                                      std::span<const Expression> arguments) {
  const Function& function = resources_.functions.at(name);
  if (arguments.size() != function.parameters.size()) {
    position.fail(absl::StrCat(name, " takes ", function.parameters.size(),
                               function.parameters.size() == 1 ? " argument" : " arguments",
                               ", not ", arguments.size()));
  }
  Term term = make_term(Kind::kCall, type_of(*function.result), position, {});
  term.function = &function;
  for (const Expression& argument : arguments) {
    if (!argument.keyword.empty())
      argument.position.fail("the arguments of a C++ function have no names");
    const Type wanted = type_of(*function.parameters[term.operands.size()]);
    Term given = check(argument);
    if (!accepts(wanted, given.type)) {
      argument.position.fail(absl::StrCat("argument ", term.operands.size() + 1, " of ", name,
                                          " must be ", to_string(wanted), ", not ",
                                          to_string(given.type)));
    }
    term.operands.push_back(settled(std::move(given)));
  }
  return term;
}

Term ExpressionChecker::call(const Expression& expression) {
  const Expression& callee = expression.operands[0];
  const Position& position = expression.position;
  const auto arguments = std::span(expression.operands).subspan(1);
  const bool is_method = callee.kind == Expression::Kind::kAttribute;
  const Expression& first = is_method ? callee.operands[0] : callee;
  const Binding* binding =
      first.kind == Expression::Kind::kName ? scope_.find(first.name) : nullptr;
  if (binding != nullptr ? binding->kind >= Binding::Kind::kMacro
                         : is_one_of(first.name, {"super", "self"})) {
    position.fail("a macro or block writes HTML, so its call must stand alone, as {{ name(...) }}");
  }
  if (is_method && loop_named_by(first) != nullptr && callee.name == "cycle" &&
      !arguments.empty()) {
    Term choices =
        check({Expression::Kind::kList, position, "", {arguments.begin(), arguments.end()}});
    Term index = check({Expression::Kind::kAttribute, position, "index0", {first}});
    index = apply("%", position, terms(std::move(index), constant(arguments.size(), position)));
    return apply("[]", position, terms(std::move(choices), std::move(index)));
  }
  if (is_method) return apply('.' + callee.name, expression, terms(check(first)));
  if (callee.kind != Expression::Kind::kName) position.fail("only a function can be called");
  if (resources_.functions.contains(callee.name))
    return call_function(callee.name, position, arguments);
  if (callee.name == "range") {
    return apply("range", {expression.kind, position, "", {arguments.begin(), arguments.end()}});
  }
  std::vector<std::string> known = scope_.all_names();
  std::ranges::move(keys_of(resources_.functions), std::back_inserter(known));
  position.fail("there is no function or macro " + in_quotes(callee.name) +
                suggestion(callee.name, known));
}

// Only `is defined` and `default` may name a variable that does not exist.
Term ExpressionChecker::maybe_undefined(const Expression& expression) {
  if (expression.kind == Expression::Kind::kName && scope_.find(expression.name) == nullptr) {
    return constant({}, expression.position);
  }
  Term term = check(expression);
  if (term.kind != Kind::kField || !term.field->has_presence()) return term;
  // Everywhere else, an optional scalar that is not set reads as its default.
  term.kind = Kind::kOptionalField;
  return term;
}

Term ExpressionChecker::test(const Expression& expression) {
  static const std::map<std::string, std::string> kOperators = {
      {"eq", "=="}, {"equalto", "=="}, {"ne", "!="}, {"lt", "<"},  {"le", "<="},
      {"gt", ">"},  {"ge", ">="},      {"in", "in"}, {"==", "=="}, {"!=", "!="},
      {"<", "<"},   {"<=", "<="},      {">", ">"},   {">=", ">="}};
  const Position& position = expression.position;
  const std::vector<Expression>& operands = expression.operands;
  if (const auto same = kOperators.find(expression.name);
      same != kOperators.end() && operands.size() == 2) {
    return check({Expression::Kind::kOperator, position, same->second, operands});
  }
  if (expression.name == "failed" && operands.size() == 1) {
    return make_term(Kind::kFailed, {TypeKind::kBool}, position, terms(check(operands[0])));
  }
  if (expression.name != "defined" && expression.name != "undefined") {
    return apply("is " + expression.name, expression);
  }
  Term defined = apply("is defined", expression, terms(maybe_undefined(operands[0])));
  // A constant, so that the branch which would use a missing variable is left unchecked.
  if (defined.operands[0].type.kind == TypeKind::kUndefined) {
    return constant(expression.name == "undefined", position);
  }
  return expression.name == "defined" ? defined : apply("not", position, terms(std::move(defined)));
}

Term ExpressionChecker::with_default(const Expression& expression) {
  const std::vector<Expression>& operands = expression.operands;
  const bool if_false = operands.size() == 3 && operands[2].constant.kind() == Value::Kind::kBool &&
                        operands[2].constant.as_bool();
  if (operands.size() != (if_false ? 3 : 2)) {
    expression.position.fail(
        "write default(value), or default(value, true) to replace what is false too");
  }
  std::vector<Term> both = terms(maybe_undefined(operands[0]), check(operands[1]));
  Type type = common_type(both[0].type, both[1].type);
  return make_term(if_false ? Kind::kOr : Kind::kDefault, std::move(type), expression.position,
                   std::move(both));
}

Term ExpressionChecker::filter(const Expression& expression) {
  const std::string& name = expression.name;
  const Position& position = expression.position;
  const std::vector<Expression>& operands = expression.operands;
  if (resources_.functions.contains(name)) return call_function(name, position, operands);
  if (name == "default" || name == "d") return with_default(expression);
  if (is_one_of(name, {"map", "select", "reject", "selectattr", "rejectattr"}))
    return each_filter(expression);
  if (name == "format") {
    Term rest =
        check({Expression::Kind::kList, position, "", {operands.begin() + 1, operands.end()}});
    return apply("|format", position, terms(check(operands[0]), std::move(rest)));
  }
  if (name == "items") return apply(".items", expression);
  const bool orders = is_one_of(name, {"sort", "min", "max"});
  if (!orders && name != "join" && name != "sum")
    return apply('|' + (name == "count" ? "length" : name), expression);

  // These take `attribute`, to look at one field of each element.
  Expression rest{expression.kind, position, name, {Expression()}};
  const Expression* path = nullptr;
  for (const Expression& operand : std::span(operands).subspan(1)) {
    if (operand.keyword == "attribute") {
      path = &operand;
    } else {
      rest.operands.push_back(operand);
    }
  }
  Expression result = element_or_field(position, path);
  if (orders)
    result = {Expression::Kind::kOperator,
              position,
              "(,)",
              {result, element_or_field(position, nullptr)}};
  Term subject = check(operands[0]);
  if (orders || path != nullptr) subject = each(std::move(subject), result, nullptr);
  return apply('|' + name, rest, terms(std::move(subject)));
}

Term ExpressionChecker::each_filter(const Expression& expression) {
  const std::string& name = expression.name;
  const Position& position = expression.position;
  auto rest = std::span(expression.operands).subspan(1);
  if (rest.empty() && name != "select" && name != "reject")
    position.fail(name + " needs an argument");
  const bool has_path = name.ends_with("attr") || (name == "map" && rest[0].keyword == "attribute");
  Expression inner = element_or_field(position, has_path ? &rest[0] : nullptr);
  if (has_path) rest = rest.subspan(1);
  for (const Expression& argument : rest) {
    if (!argument.keyword.empty())
      argument.position.fail(name + " has no argument " + in_quotes(argument.keyword));
  }
  const auto kind = name == "map" ? Expression::Kind::kFilter : Expression::Kind::kTest;
  if (!rest.empty()) inner = named_by(kind, std::move(inner), rest);
  Term subject = check(expression.operands[0]);
  if (name == "map") return each(std::move(subject), inner, nullptr);
  if (name.starts_with("reject"))
    inner = {Expression::Kind::kOperator, position, "not", {std::move(inner)}};
  return each(std::move(subject), element_or_field(position, nullptr), &inner);
}

Term ExpressionChecker::each(Term list, const Expression& result, const Expression* condition) {
  const Position position = list.position;
  if (list.type.kind != TypeKind::kList)
    position.fail("this must be a list, not " + to_string(list.type));
  const Term element = resources_.new_slot(list.type.element(), position);
  const Scope scope{&scope_, {{kElement, {.term = element}}}};
  ExpressionChecker inner(resources_, scope);
  std::vector<Term> operands = terms(std::move(list), inner.check(result));
  if (condition != nullptr) operands.push_back(inner.condition(*condition));
  const Type type = list_of(operands[1].type);
  Term term = make_term(Kind::kEach, type, position, std::move(operands));
  term.index = resources_.next_slot = element.index;
  return term;
}

// The same list with no proxy left among its elements, or anything else as it is.
Term ExpressionChecker::settled(Term list) {
  if (list.type.kind != TypeKind::kList || list.kind == Kind::kField) return list;
  const Term element = resources_.new_slot(list.type.element(), list.position);
  const Type type = list.type;
  Term term =
      make_term(Kind::kEach, type, element.position, terms(std::move(list), settled(element)));
  term.index = resources_.next_slot = element.index;
  return term;
}

}  // namespace fanout::web::internal::templates
