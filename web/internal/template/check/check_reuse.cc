// The half of Checker that deals with layouts, blocks, includes, imports and macros.

#include <algorithm>
#include <filesystem>

#include "fanout/web/internal/template/check/checker.h"

namespace fanout::web::internal::templates {
namespace {

using Kind = Statement::Kind;

void for_each_statement(const Body& body, absl::FunctionRef<void(const Statement&)> visit) {
  for (const Statement& statement : body) {
    visit(statement);
    for (const Body& inner : statement.bodies) for_each_statement(inner, visit);
  }
}

const Statement* find_extends(const Template& file) {
  const auto first = std::ranges::find(file.body, Kind::kExtends, &Statement::kind);
  const Statement* found = first == file.body.end() ? nullptr : &*first;
  for_each_statement(file.body, [&](const Statement& statement) {
    if (statement.kind == Kind::kExtends && &statement != found) {
      statement.position.fail("a file has one {% extends %}, outside all other tags");
    }
  });
  return found;
}

}  // namespace

const Template& Checker::find_file(const Statement& statement) const {
  const std::string name =
      std::filesystem::path(statement.text).lexically_normal().generic_string();
  if (statement.text.starts_with('/') || statement.text.find("../") != std::string::npos) {
    statement.position.fail(
        in_quotes(statement.text) +
        " could leave the folder: write a file's path from the top of the folder");
  }
  const auto found = files_.find(name);
  if (found != files_.end()) return found->second;
  statement.position.fail("there is no template " + in_quotes(name) +
                          suggestion(name, keys_of(files_)));
}

// Checks something that was written elsewhere, and says in any error how it was reached.
void Checker::enter(const void* what, const std::string& name, const Position& position,
                    absl::FunctionRef<void()> check) {
  auto earlier = std::ranges::find(entered_, what, &decltype(entered_)::value_type::first);
  if (earlier != entered_.end()) {
    std::string cycle;
    for (; earlier != entered_.end(); ++earlier) cycle += earlier->second + " -> ";
    position.fail("this is a cycle: " + cycle + name);
  }
  Nesting::check(static_cast<int>(entered_.size()), position);
  entered_.emplace_back(what, name);
  const Frame frame = frame_;
  const Mode mode = std::exchange(mode_, Mode::kAll);
  try {
    check();
  } catch (const TemplateError& error) {
    throw TemplateError(std::string(error.what()) + "\n  in " + name + ", used at " +
                        position.file_and_line());
  }
  mode_ = mode;
  frame_ = frame;
  entered_.pop_back();
}

Checker::Family Checker::family_of(const Template& child) {
  Family family{{&child}, {}};
  while (const Statement* extends = find_extends(*family.files.back())) {
    const Template* layout = &find_file(*extends);
    if (std::ranges::count(family.files, layout) > 0) {
      extends->position.fail("this is a cycle: " + extends->text + " extends itself");
    }
    family.files.push_back(layout);
    Nesting::check(static_cast<int>(family.files.size()), extends->position);
  }
  for (auto file = family.files.rbegin(); file != family.files.rend(); ++file) {
    // Jinja would leave out a block whose name is misspelt, and say nothing.
    for (const Statement& statement : (*file)->body) {
      if (statement.kind != Kind::kBlock || file == family.files.rbegin()) continue;
      if (family.blocks.contains(statement.text)) continue;
      statement.position.fail("the layout has no block " + in_quotes(statement.text) +
                              suggestion(statement.text, keys_of(family.blocks)));
    }
    for_each_statement((*file)->body, [&](const Statement& statement) {
      resources_.grow(1, statement.position);
      if (statement.kind != Kind::kBlock) return;
      std::vector<const Statement*>& generations = family.blocks[statement.text];
      generations.insert(generations.begin(), &statement);
    });
  }
  return family;
}

std::vector<std::string> Checker::block_names(const Template& page) {
  return keys_of(family_of(page).blocks);
}

// The top level of a child comes first, so that its layout sees what it sets.
void Checker::file(const Template& child, const Scope* parent, const std::string& only_block) {
  Family family = family_of(child);
  scoped(parent, [&](Scope& scope) {
    family.scope = &scope;
    frame_ = {&family};
    for (const Template* member : family.files) {
      mode_ = only_block.empty() ? Mode::kAll : Mode::kDeclarations;
      statements(member->body, scope);
    }
    if (only_block.empty()) return;
    declarations_ = out_.size();
    block(only_block, 0, scope, family.blocks.at(only_block).front()->position);
  });
}

// Generation 0 is the youngest child's version of the block, and each super() is one older.
void Checker::block(const std::string& name, std::size_t generation, const Scope& sees,
                    const Position& position) {
  const auto found = frame_.family->blocks.find(name);
  if (found == frame_.family->blocks.end() || generation == found->second.size()) {
    position.fail("no layout has a block " + in_quotes(name));
  }
  const Statement* chosen = found->second[generation];
  enter(chosen, "block " + name, position, [&] {
    frame_.block = chosen;
    frame_.block_sees = &sees;
    scoped(&sees, [&](Scope& scope) { statements(chosen->bodies[0], scope); });
  });
}

void Checker::import(const Statement& statement, Scope& scope) {
  const Template& imported = find_file(statement);
  Scope& module = modules_.emplace_back();
  if (statement.sees_variables) module.parent = &scope;
  enter(&imported, statement.text, statement.position, [&] {
    mode_ = Mode::kDeclarations;
    statements(imported.body, module);
  });
  if (statement.kind == Kind::kImport) {
    scope.names[statement.names[0]] = {.kind = Binding::Kind::kModule, .scope = &module};
    return;
  }
  for (std::size_t i = 0; i < statement.names.size(); i += 2) {
    const std::string& name = statement.names[i];
    const auto found = module.names.find(name);
    if (found == module.names.end()) {
      statement.position.fail(statement.text + " has no macro " + in_quotes(name) +
                              suggestion(name, keys_of(module.names)));
    }
    Binding& binding = scope.names[statement.names[i + 1]] = found->second;
    if (binding.kind == Binding::Kind::kVariable) binding.kind = Binding::Kind::kValue;
  }
}

// True if `expression` is the call of a macro, of super() or of self.block(), and has been checked.
bool Checker::call_that_writes(const Expression& expression, const Scope& scope) {
  if (expression.kind != Expression::Kind::kCall) return false;
  const Position& position = expression.position;
  const Expression& callee = expression.operands[0];
  const bool has_dot = callee.kind == Expression::Kind::kAttribute;
  const Expression& first = has_dot ? callee.operands[0] : callee;
  if (first.kind != Expression::Kind::kName) return false;

  const Binding* binding = scope.find(first.name);
  if (binding == nullptr && first.name == (has_dot ? "self" : "super") &&
      expression.operands.size() == 1) {
    if (has_dot ? frame_.family == nullptr : frame_.block == nullptr) {
      position.fail(first.name + " cannot be used here");
    }
    if (has_dot) {
      block(callee.name, 0, *frame_.family->scope, position);
    } else {
      const auto& generations = frame_.family->blocks.at(frame_.block->text);
      const std::size_t own = std::ranges::find(generations, frame_.block) - generations.begin();
      block(frame_.block->text, own + 1, *frame_.block_sees, position);
    }
    return true;
  }
  if (has_dot) {
    if (binding == nullptr || binding->kind != Binding::Kind::kModule) return false;
    const auto& names = binding->scope->names;
    const auto found = names.find(callee.name);
    if (found == names.end() || found->second.kind != Binding::Kind::kMacro) {
      position.fail(first.name + " has no macro " + in_quotes(callee.name) +
                    suggestion(callee.name, keys_of(names)));
    }
    binding = &found->second;
  }
  if (binding == nullptr || binding->kind != Binding::Kind::kMacro) return false;
  call_macro(*binding, expression, scope);
  return true;
}

void Checker::call_macro(const Binding& binding, const Expression& call, const Scope& scope) {
  const Statement& macro = *binding.macro;
  const auto arguments = std::span(call.operands).subspan(1);
  std::vector<std::string> keywords;
  for (const Expression& argument : arguments) keywords.push_back(argument.keyword);
  std::string problem;
  const std::vector<std::size_t> places = match_arguments(macro.names, keywords, problem);
  if (!problem.empty()) call.position.fail(macro.text + problem);

  scoped(binding.scope, [&](Scope& inner) {
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      name_value(macro.names[places[i]], in(scope).check(arguments[i]), inner);
    }
    const std::size_t first_default = macro.names.size() - macro.expressions.size();
    for (std::size_t i = 0; i < macro.names.size(); ++i) {
      if (std::ranges::count(places, i) > 0) continue;
      if (i < first_default)
        call.position.fail(macro.text + " needs the argument " + in_quotes(macro.names[i]));
      assign(macro.names[i], in(inner).check(macro.expressions[i - first_default]), inner);
    }
    enter(&macro, "macro " + macro.text, call.position, [&] {
      frame_ = {};
      statements(macro.bodies[0], inner);
    });
  });
}

}  // namespace fanout::web::internal::templates
