#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "fanout/web/internal/template/function.h"
#include "fanout/web/internal/template/parse/syntax.h"
#include "fanout/web/internal/template/program.h"

namespace fanout::web::internal::templates {

using Functions = std::map<std::string, Function, std::less<>>;

struct Scope;

// What a name stands for.
struct Binding {
  enum class Kind : std::uint8_t {
    kValue,     // `term`
    kVariable,  // `term`, which is a slot that {% set %} may assign again.
    kLoop,      // `term` is the slot of the loop's element.
    kMacro,     // `macro`, which sees the names of `scope`.
    kModule,    // An imported file, with the names of `scope`.
  };

  Kind kind = Kind::kValue;
  Term term{};
  const Statement* macro = nullptr;
  const Scope* scope = nullptr;
};

struct Scope {
  const Scope* parent = nullptr;
  std::map<std::string, Binding, std::less<>> names{};

  [[nodiscard]] const Binding* find(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> all_names() const;
};

// What the checkers of one program share.
struct Resources {
  const Functions& functions;
  std::size_t next_slot = 0;  // Slots are given back, as on a stack, when their scope ends.
  std::size_t slots = 0;
  std::size_t size = 0;

  Term new_slot(Type type, const Position& position);

  // Macros that each call the next twice would otherwise make a program of any size.
  void grow(std::size_t by, const Position& position);
};

// Resolves the names of an expression and works out its type. All throw TemplateError.
class ExpressionChecker {
 public:
  ExpressionChecker(Resources& resources, const Scope& scope)
      : resources_(resources), scope_(scope) {}

  Term check(const Expression& expression);

  // For what is only tested for truth.
  Term condition(const Expression& expression);

  // The list that a loop goes through, after its filter. For a map, that of its keys.
  Term sequence(const Statement& loop);

  // Gives the names of a loop to its element, or to the halves of a pair.
  static void bind(const Statement& loop, const Term& element, Scope& scope);

 private:
  Term name(const Expression& expression);
  Term attribute(const Expression& expression);
  Term operation(const Expression& expression);
  Term subscript(const Expression& expression);
  Term call(const Expression& expression);
  Term test(const Expression& expression);
  Term filter(const Expression& expression);
  Term with_default(const Expression& expression);
  Term each_filter(const Expression& expression);
  Term maybe_undefined(const Expression& expression);
  Term loop_attribute(const Term& element, const Expression& attribute);
  Term list(const Position& position, std::vector<Term> elements);
  Term each(Term list, const Expression& result, const Expression* condition);
  Term settled(Term list);
  Term apply(std::string_view name, const Position& position, std::vector<Term> arguments,
             const std::vector<std::string>& keywords = {});
  Term apply(std::string_view name, const Expression& expression, std::vector<Term> first = {});
  Term call_function(const std::string& name, const Position& position,
                     std::span<const Expression> arguments);
  [[nodiscard]] const Binding* loop_named_by(const Expression& expression) const;

  Resources& resources_;
  const Scope& scope_;
};

// Which of `parameters` each argument is for, given the keyword of each, or "". Sets `problem` if
// one has no place.
std::vector<std::size_t> match_arguments(const std::vector<std::string>& parameters,
                                         const std::vector<std::string>& keywords,
                                         std::string& problem);

// For the two files that define ExpressionChecker.
Term constant(Value value, const Position& position);
Term make_term(Term::Kind kind, Type type, const Position& position, std::vector<Term> operands);

template <class... Each>
std::vector<Term> terms(Each... each) {
  std::vector<Term> all;
  (all.push_back(std::move(each)), ...);
  return all;
}

}  // namespace fanout::web::internal::templates
