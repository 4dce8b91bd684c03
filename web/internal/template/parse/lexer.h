#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "fanout/web/internal/template/source.h"

namespace fanout::web::internal::templates {

struct Token {
  enum class Kind : std::uint8_t { kText, kName, kInt, kFloat, kString, kSymbol, kEndOfFile };

  Kind kind;
  Position position;
  std::string text;  // A string's has no quotes or escapes. "{{" and the like are symbols.
};

// The tokens of one file, to be taken in order. Comments, raw blocks and whitespace control have
// been dealt with.
class Tokens {
 public:
  explicit Tokens(const SourceFile& source);

  [[nodiscard]] const Token& peek(std::size_t ahead = 0) const;
  const Token& take();

  // Drops a newline that comes next in the text.
  void skip_newline();

  // These three are for a name or a symbol.
  [[nodiscard]] bool at(std::string_view word, std::size_t ahead = 0) const;
  bool take_if(std::string_view word);
  void expect(std::string_view word);

  // `what` is for the error, as in "a name".
  const Token& expect(Token::Kind kind, std::string_view what);
  [[noreturn]] void fail_expecting(std::string_view what) const;

 private:
  std::vector<Token> tokens_;
  std::size_t next_ = 0;
};

}  // namespace fanout::web::internal::templates
