#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "fanout/web/internal/html/html_context.h"
#include "fanout/web/internal/template/check/check_expression.h"
#include "fanout/web/internal/template/library.h"

namespace fanout::web::internal::templates {

// Makes one program from a page. It walks the page in the order of its output, and goes into each
// include, block and macro where that is used, so it always knows the types of the variables and
// the place in the HTML. check.cc has the statements of one file, and check_reuse.cc those that
// reach into another file, a block or a macro.
class Checker {
 public:
  Checker(const ParsedFiles& files, const Functions& functions)
      : files_(files), resources_{functions} {}

  // Each checker is used once. With a `block`, the program renders only that.
  Program check(const Template& page, const std::string& block = "") &&;

  // Those of the page and of the layouts that it extends.
  std::vector<std::string> block_names(const Template& page);

 private:
  // A file and the layouts that it extends.
  struct Family {
    std::vector<const Template*> files;                           // The child comes first,
    std::map<std::string, std::vector<const Statement*>> blocks;  // and so does its block.
    Scope* scope = nullptr;                                       // That of the top level.
  };

  // Where in a family the checker is.
  struct Frame {
    const Family* family = nullptr;
    const Statement* block = nullptr;
    const Scope* block_sees = nullptr;
  };

  enum class Mode : std::uint8_t {
    kAll,
    kNoOutput,      // The top level of a child after {% extends %}, where output is a mistake.
    kDeclarations,  // The top level, for an import or for a block that is rendered alone.
  };

  void statements(const Body& body, Scope& scope);
  void statement(const Statement& statement, Scope& scope, char next);
  Nodes nested(const Body& body, Scope& scope);
  void scoped(const Scope* parent, absl::FunctionRef<void(Scope&)> check);
  void add(Node node);
  void text(const Statement& statement);
  void output(const Statement& statement, const Scope& scope, char next);
  void assign(const std::string& name, Term value, Scope& scope);
  void name_value(const std::string& name, Term value, Scope& scope);
  void protect_newline(Nodes& nodes, const Position& position);
  void branches(const Statement& statement, Scope& scope, char next);
  void loop(const Statement& statement, Scope& scope, char next);
  void part(const Statement& statement, Scope& scope);
  void join(HtmlContext& context, const HtmlContext& other, const Statement& statement);
  ExpressionChecker in(const Scope& scope) { return {resources_, scope}; }

  void file(const Template& child, const Scope* parent, const std::string& only_block = "");
  Family family_of(const Template& child);
  const Template& find_file(const Statement& statement) const;
  void enter(const void* what, const std::string& name, const Position& position,
             absl::FunctionRef<void()> check);
  void block(const std::string& name, std::size_t generation, const Scope& sees,
             const Position& position);
  void import(const Statement& statement, Scope& scope);
  bool call_that_writes(const Expression& expression, const Scope& scope);
  void call_macro(const Binding& binding, const Expression& call, const Scope& scope);

  const ParsedFiles& files_;
  Resources resources_;
  Nodes out_;
  HtmlContext html_;
  Position left_text_;  // Where the HTML was last between tags.
  Frame frame_;
  Mode mode_ = Mode::kAll;
  int depth_ = 0;
  std::size_t declarations_ = 0;  // How many of the first nodes only prepare for a lone block.
  std::vector<std::pair<const void*, std::string>> entered_;  // For finding cycles.
  std::deque<Scope> modules_;
};

}  // namespace fanout::web::internal::templates
