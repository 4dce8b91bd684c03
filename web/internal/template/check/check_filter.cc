// The part of ExpressionChecker that rewrites filters and tests as calls, and as work on each
// element of a list.

#include <absl/strings/str_split.h>

#include <map>
#include <utility>

#include "fanout/web/internal/html/html_rules.h"
#include "fanout/web/internal/template/check/check_expression.h"

namespace fanout::web::internal::templates {
namespace {

using Kind = Term::Kind;
using TypeKind = Type::Kind;

// The name of the element in what a filter such as map does to each. No template can spell it.
constexpr const char* kElement = "the element";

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
