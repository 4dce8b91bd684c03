#include <algorithm>
#include <optional>
#include <set>

#include "fanout/base/ascii.h"
#include "fanout/web/internal/template/builtins/operations.h"
#include "fanout/web/internal/template/check/checker.h"
#include "fanout/web/internal/template/check/plan.h"

namespace fanout::web::internal::templates {
namespace {

using Kind = Statement::Kind;

// The reasons that speak of Page::html's syntax, in that of templates.
std::string_view explain_for_template(HtmlRefusal refusal) {
  switch (refusal) {
    case HtmlRefusal::kInName:
    case HtmlRefusal::kQuotedFlag:
    case HtmlRefusal::kFlagNeedsBool:
      return "a hole cannot go in a tag or attribute name: write {% if on %}checked{% endif %}";
    case HtmlRefusal::kInComment:
      return "a hole cannot go in an HTML comment or doctype: for a comment, write {# ... #}";
    default:
      return explain(refusal);
  }
}

HoleType hole_type(const Term& term) {
  if (term.type.kind == Type::Kind::kHtml) return HoleType::kTrustedHtml;
  if (term.type.kind == Type::Kind::kUrl) return HoleType::kTrustedUrl;
  if (term.type.kind == Type::Kind::kBool) return HoleType::kBool;
  return term.type.is_number() ? HoleType::kNumber : HoleType::kText;
}

bool defines_macros(Kind kind) {
  return kind == Kind::kMacro || kind == Kind::kImport || kind == Kind::kFrom;
}

// An `if` has no scope of its own, so what it sets is still set after it. That cannot hold for
// a macro, which is chosen when the files are loaded.
void add_assigned_names(const Statement& branches, std::set<std::string>& names) {
  for (const Body& body : branches.bodies) {
    for (const Statement& statement : body) {
      if (statement.kind == Kind::kSet) names.insert(statement.names[0]);
      if (statement.kind == Kind::kIf) add_assigned_names(statement, names);
      if (defines_macros(statement.kind)) {
        statement.position.fail("a macro or import cannot go in {% if %}: move it before that");
      }
    }
  }
}

bool is_declaration(Kind kind) {
  return kind == Kind::kSet || kind == Kind::kIf || defines_macros(kind);
}

}  // namespace

CheckedPage check_page(const Template& page, const ParsedFiles& files, const Functions& functions) {
  CheckedPage checked{&page, Checker(files, functions).check(page)};
  for (const std::string& name : Checker(files, functions).block_names(page)) {
    try {
      checked.blocks.emplace(name, Checker(files, functions).check(page, name));
    } catch (const TemplateError& error) {
      checked.blocks.emplace(name, error);
    }
  }
  return checked;
}

Program Checker::check(const Template& page, const std::string& block) && {
  Scope parameters;
  for (const auto& [name, type] : page.parameters.value()) {
    parameters.names[name] = {.term = resources_.new_slot(type, page.parameters_position)};
  }
  left_text_ = page.parameters_position;
  entered_.emplace_back(&page, page.parameters_position.source->name);
  file(page, &parameters, block);
  if (!html_.is_between_tags()) left_text_.fail("the page ends before this tag or element does");

  Program program{std::move(out_), resources_.slots, std::vector(parameters.names.size(), true)};
  if (!block.empty()) drop_what_is_unused(program, declarations_);
  plan(program.nodes);
  return program;
}

void Checker::statements(const Body& body, Scope& scope) {
  if (body.empty()) return;
  const Nesting nesting(depth_, body.front().position);
  for (std::size_t i = 0; i < body.size(); ++i) {
    const bool text_follows = i + 1 < body.size() && body[i + 1].kind == Kind::kText;
    statement(body[i], scope, text_follows ? body[i + 1].text[0] : '\0');
  }
}

Nodes Checker::nested(const Body& body, Scope& scope) {
  Nodes outer = std::exchange(out_, {});
  statements(body, scope);
  return std::exchange(out_, std::move(outer));
}

void Checker::scoped(const Scope* parent, absl::FunctionRef<void(Scope&)> check) {
  const std::size_t first_slot = resources_.next_slot;
  Scope scope{parent};
  check(scope);
  resources_.next_slot = first_slot;
}

void Checker::add(Node node) {
  node.ends_between_tags = html_.is_between_tags();
  out_.push_back(std::move(node));
}

void Checker::statement(const Statement& statement, Scope& scope, char next) {
  resources_.grow(1 + (statement.text.size() / 256), statement.position);
  if (statement.kind == Kind::kExtends) {
    if (mode_ == Mode::kAll) mode_ = Mode::kNoOutput;
    return;
  }
  if (mode_ != Mode::kAll && !is_declaration(statement.kind)) {
    const bool is_blank = statement.kind == Kind::kText && ascii::trim(statement.text).empty();
    if (mode_ == Mode::kDeclarations || is_blank || statement.kind == Kind::kBlock) return;
    Position shown = statement.position;
    if (statement.kind == Kind::kText) shown.offset += statement.text.find_first_not_of(" \t\n\f");
    shown.fail("this would never be shown: put it in a block or a macro");
  }
  switch (statement.kind) {
    case Kind::kText:
      return text(statement);
    case Kind::kOutput:
      return output(statement, scope, next);
    case Kind::kIf:
      return branches(statement, scope, next);
    case Kind::kFor:
      return loop(statement, scope, next);
    case Kind::kSet:
      return assign(statement.names[0], in(scope).check(statement.expressions[0]), scope);
    case Kind::kWith:
      return scoped(&scope, [&](Scope& inner) {
        for (std::size_t i = 0; i < statement.names.size(); ++i) {
          name_value(statement.names[i], in(scope).check(statement.expressions[i]), inner);
        }
        statements(statement.bodies[0], inner);
      });
    case Kind::kBlock:
      if (frame_.family == nullptr) statement.position.fail("a macro cannot hold a block");
      // A block in a scoped block sees all that the outer one does.
      return block(statement.text, 0,
                   statement.sees_variables
                       ? scope
                       : *(frame_.block ? frame_.block_sees : frame_.family->scope),
                   statement.position);
    case Kind::kInclude: {
      const Template& included = find_file(statement);
      return enter(&included, statement.text, statement.position,
                   [&] { file(included, statement.sees_variables ? &scope : nullptr); });
    }
    case Kind::kImport:
    case Kind::kFrom:
      return import(statement, scope);
    case Kind::kMacro:
      scope.names[statement.text] = {Binding::Kind::kMacro, {}, &statement, &scope};
      return;
    default:
      return part(statement, scope);
  }
}

// Text is cut where it last stands between tags, so that an open tag stays with its holes.
void Checker::text(const Statement& statement) {
  const std::string& text = statement.text;
  const auto position_of = [&](std::size_t at) {
    return Position{statement.position.source, statement.position.offset + at};
  };
  std::size_t whole = 0;
  if (html_.is_between_tags()) left_text_ = position_of(0);
  for (std::size_t at = 0; at < text.size(); ++at) {
    html_.read(text[at]);
    if (html_.refusal() != HtmlRefusal::kNone)
      position_of(at).fail(explain_for_template(html_.refusal()));
    if (html_.is_between_tags()) whole = at + 1;
  }
  if (whole > 0) {
    out_.push_back({Node::Kind::kText, statement.position, text.substr(0, whole)});
    left_text_ = position_of(whole);
  }
  if (whole < text.size()) add({Node::Kind::kText, statement.position, text.substr(whole)});
}

void Checker::output(const Statement& statement, const Scope& scope, char next) {
  if (call_that_writes(statement.expressions[0], scope)) return;
  Node node{Node::Kind::kOutput, statement.position};
  const Term& term = node.terms.emplace_back(in(scope).check(statement.expressions[0]));
  node.hole = html_.hole(hole_type(term), next);
  if (node.hole.escape == Escape::kFlag)
    statement.position.fail(explain_for_template(HtmlRefusal::kInName));
  if (html_.refusal() != HtmlRefusal::kNone)
    statement.position.fail(explain_for_template(html_.refusal()));
  // Only the value shows whether `count or "none"` needs quotes.
  if (node.hole.escape == Escape::kJsonString && term.type.kind >= Type::Kind::kScalar) {
    node.kind = Node::Kind::kJson;
  } else if (term.type.kind > Type::Kind::kHtml) {
    const bool has_fields =
        term.type.kind == Type::Kind::kMessage || term.type.kind == Type::Kind::kRecord;
    const char* const advice = has_fields ? "pick one of its fields" : "use a loop, or | join";
    term.position.fail(to_string(term.type) + " cannot be shown: " +
                       (term.type.kind == Type::Kind::kAny ? "use {% if %}" : advice));
  }
  add(std::move(node));
}

void Checker::assign(const std::string& name, Term value, Scope& scope) {
  Binding& binding = scope.names[name];
  if (binding.kind != Binding::Kind::kVariable) {
    binding = {Binding::Kind::kVariable, resources_.new_slot({}, value.position)};
  }
  binding.term.type = value.type;
  const std::size_t slot = binding.term.index;
  add({.kind = Node::Kind::kSet,
       .position = value.position,
       .terms = terms(std::move(value)),
       .slot = slot,
       .assigned = {slot}});
}

// For a name in a new scope, during which no outer variable can change.
void Checker::name_value(const std::string& name, Term value, Scope& scope) {
  if (value.kind != Term::Kind::kSlot && value.kind != Term::Kind::kConstant) {
    return assign(name, std::move(value), scope);
  }
  scope.names[name] = {.term = std::move(value)};
}

void Checker::join(HtmlContext& context, const HtmlContext& other, const Statement& statement) {
  if (context.join(other)) return;
  statement.position.fail(
      "the branches of this tag end in different places in the HTML: close each quote, tag, "
      "comment and <script> in the branch that opens it");
}

// A browser drops a newline right after <pre> or <textarea>. A hole sees to that only if it is sure
// to come first, so where a branch or a loop leaves that open, the browser gets one of ours to
// drop.
void Checker::protect_newline(Nodes& nodes, const Position& position) {
  if (HtmlContext(html_).hole(HoleType::kText, '\0').escape != Escape::kFirstText) return;
  html_.read('\n');
  nodes.push_back({Node::Kind::kText, position, "\n"});
  nodes.back().ends_between_tags = html_.is_between_tags();
}

void Checker::branches(const Statement& statement, Scope& scope, char next) {
  Node node{Node::Kind::kIf, statement.position};
  std::set<std::string> names;
  add_assigned_names(statement, names);
  // All branches must set one slot, which until then holds what the name stood for.
  for (const std::string& name : names) {
    const Binding* old = scope.find(name);
    const bool is_value = old != nullptr && old->kind <= Binding::Kind::kVariable;
    if (!scope.names.contains(name) || old->kind != Binding::Kind::kVariable) {
      assign(name, is_value ? old->term : constant({}, statement.position), scope);
    }
    node.assigned.push_back(scope.names[name].term.index);
  }

  const auto names_before = scope.names;
  const HtmlContext html_before = html_;
  std::optional<HtmlContext> html_after;
  std::map<std::string, Type> types_after;
  for (std::size_t i = 0; i < statement.bodies.size(); ++i) {
    if (i < statement.expressions.size()) {
      const Expression& written = statement.expressions[i];
      const Term& condition = node.terms.emplace_back(in(scope).condition(written));
      // The branch for a variable that does not exist is never taken, and could not be checked.
      if (written.kind == Expression::Kind::kTest && written.name == "defined" &&
          condition.kind == Term::Kind::kConstant) {
        node.terms.pop_back();
        continue;
      }
    }
    node.bodies.push_back(nested(statement.bodies[i], scope));
    if (next == '\0') protect_newline(node.bodies.back(), statement.position);
    join(html_after ? *html_after : html_after.emplace(html_), html_, statement);
    for (const std::string& name : names) {
      types_after[name] = common_type(types_after[name], scope.names[name].term.type);
    }
    scope.names = names_before;
    html_ = html_before;
  }
  for (auto& [name, type] : types_after) scope.names[name].term.type = std::move(type);
  html_ = html_after.value();
  add(std::move(node));
}

void Checker::loop(const Statement& statement, Scope& scope, char next) {
  const Body& body = statement.bodies[0];
  if (!body.empty() && body.front().kind != Kind::kText) protect_newline(out_, statement.position);
  Node node{.kind = Node::Kind::kFor,
            .position = statement.position,
            .terms = terms(in(scope).sequence(statement)),
            .bodies = {{}, {}}};
  const auto check_body = [&](Scope& inner) {
    const Term element = resources_.new_slot(node.terms[0].type.element(), statement.position);
    resources_.new_slot({}, {});  // The index,
    resources_.new_slot({}, {});  // and the length.
    node.slot = element.index;
    inner.names["loop"] = {Binding::Kind::kLoop, element};
    ExpressionChecker::bind(statement, element, inner);
    node.bodies[0] = nested(body, inner);
  };
  // The body may follow itself, so check it again until it begins in a place that covers its end.
  const HtmlContext html_before = html_;
  for (HtmlContext start = html_;; html_ = start) {
    scoped(&scope, check_body);
    const HtmlContext checked = start;
    join(start, html_, statement);
    if (start == checked) break;
  }
  const HtmlContext after_body = std::exchange(html_, html_before);
  scoped(&scope, [&](Scope& inner) { node.bodies[1] = nested(statement.bodies[1], inner); });
  if (next == '\0') protect_newline(node.bodies[1], statement.position);
  join(html_, after_body, statement);
  add(std::move(node));
}

void Checker::part(const Statement& statement, Scope& scope) {
  Node node{statement.kind == Kind::kDefer ? Node::Kind::kDefer : Node::Kind::kSection,
            statement.position};
  for (const Expression& timeout : statement.expressions) {
    if (!node.terms.emplace_back(in(scope).check(timeout)).type.is_number()) {
      timeout.position.fail("a timeout is a number of milliseconds");
    }
  }
  const auto expect_between_tags = [&] {
    if (html_.is_between_tags()) return;
    statement.position.fail(
        "a section or deferred part must begin and end between tags, and not in "
        "<title>, <noscript>, <template> or the like");
  };
  expect_between_tags();
  for (const Body& body : statement.bodies) {
    html_ = {};
    scoped(&scope, [&](Scope& inner) { node.bodies.push_back(nested(body, inner)); });
    expect_between_tags();
  }
  add(std::move(node));
}

}  // namespace fanout::web::internal::templates
