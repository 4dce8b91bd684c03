#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "fanout/base/ascii.h"

namespace fanout::internal {

// What a JsonReader throws. It never quotes the text, which may hold secrets.
struct JsonError {
  std::string problem;
  std::size_t offset;
};

// Reads the tokens of JSON text (RFC 8259), in order. The text must be valid UTF-8.
class JsonReader {
 public:
  enum class Kind : std::uint8_t { kObject, kArray, kString, kNumber, kBool, kNull };

  // Of objects and arrays within each other. It bounds the stack of whoever recurses on them.
  static constexpr int kMaxDepth = 100;

  // Passes over a byte-order mark, which Windows programs write.
  explicit JsonReader(std::string_view text) : text_(text) { consume("\xEF\xBB\xBF"); }

  // Of the next value.
  Kind peek();

  // Each of these reads a whole value of its kind. A string is valid until the next is read.
  // Half of a surrogate pair, which is what remains of an emoji cut in two, becomes U+FFFD.
  std::string_view read_string();
  std::string_view read_number();
  bool read_bool();

  // Reads any value, and returns its text.
  std::string_view skip();

  // Calls `member(name)`, which must read one value, for each member of an object.
  template <class Member>
  void read_object(Member member) {
    for (bool more = open('{', '}'); more; more = next('}')) {
      const std::string_view name = read_string();
      expect(':');
      member(name);
    }
  }

  // Calls `element()`, which must read one value, for each element of an array.
  template <class Element>
  void read_array(Element element) {
    for (bool more = open('[', ']'); more; more = next(']')) element();
  }

  // Moves to the value of the next object's first member of that name. False if it has none.
  bool find_member(std::string_view name);

  // Where it is, and a second reader that begins at such a place and nests no deeper than this may.
  std::size_t offset() const { return at_; }
  JsonReader from(std::size_t offset) const;

  // Checks that nothing but space is left.
  void finish();

  [[noreturn]] void fail(std::string_view problem) const;

  // The length of the number that `text` begins with, or 0.
  static std::size_t number_length(std::string_view text);

 private:
  char next_char();
  void expect(char wanted);
  bool consume(std::string_view word);
  bool open(char opener, char closer);
  bool next(char closer);
  void skip_plain_characters();
  void read_escape();
  std::uint32_t read_code_unit();

  std::string_view text_;
  std::size_t at_ = 0;
  int depth_ = 0;
  std::string unescaped_;
};

// Skips space, and returns the character that follows without taking it.
inline char JsonReader::next_char() {
  for (; at_ < text_.size(); ++at_) {
    const char c = text_[at_];
    if (c != ' ' && c != '\n' && c != '\t' && c != '\r') return c;
  }
  fail("the text ends too soon");
}

inline JsonReader::Kind JsonReader::peek() {
  const char c = next_char();
  if (c == '"') return Kind::kString;
  if (c == '-' || ascii::is_digit(c)) return Kind::kNumber;
  if (c == '{') return Kind::kObject;
  if (c == '[') return Kind::kArray;
  if (c == 't' || c == 'f') return Kind::kBool;
  if (c == 'n') return Kind::kNull;
  fail("expected a value");
}

}  // namespace fanout::internal
