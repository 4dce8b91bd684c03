#pragma once

#include <cstddef>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

// The files of templates, and errors that point into them.
namespace fanout::web::internal::templates {

// Statements, with the includes and macros that they reach, may nest this deep, and so may
// expressions and types. Rendering recurses, and must fit a coroutine's stack.
inline constexpr int kMaxDepth = 40;

inline constexpr std::size_t kMaxFileBytes = std::size_t{4} << 20;

struct SourceFile {
  // As Jinja does, makes each line end in \n and drops the last of them. Throws TemplateError if
  // it is too large, or not UTF-8.
  SourceFile(std::string file_name, std::string_view bytes);
  SourceFile(const SourceFile&) = delete;
  SourceFile& operator=(const SourceFile&) = delete;

  std::string name;
  std::string text;
  std::vector<std::size_t> line_starts;
};

struct Position {
  const SourceFile* source = nullptr;
  std::size_t offset = 0;

  [[nodiscard]] std::size_t line() const;

  // "product.html:6".
  [[nodiscard]] std::string file_and_line() const;

  // For traces and logs. It stays valid for ever.
  [[nodiscard]] std::source_location place() const;

  // Throws a TemplateError.
  [[noreturn]] void fail(std::string_view message) const;
};

// Counts one level of recursion for as long as it lives, and refuses the one past kMaxDepth.
class Nesting {
 public:
  Nesting(int& depth, const Position& position) : depth_(depth) {
    check(depth + 1, position);
    ++depth;
  }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { --depth_; }

  static void check(int depth, const Position& position) {
    if (depth > kMaxDepth) position.fail("this nests more than 40 deep");
  }

 private:
  int& depth_;
};

// "name", in quotes.
std::string in_quotes(std::string_view name);

// `; did you mean "name"?`, or nothing if none of `known` is close to `wrong`.
std::string suggestion(std::string_view wrong, const std::vector<std::string>& known);

template <class Map>
std::vector<std::string> keys_of(const Map& map) {
  std::vector<std::string> keys;
  for (const auto& entry : map) keys.emplace_back(entry.first);
  return keys;
}

}  // namespace fanout::web::internal::templates
