#include "fanout/json/reader.h"

#include <charconv>

#include "fanout/base/ascii.h"

namespace fanout::internal {
namespace {

// What stands for itself in a string.
constexpr ascii::ByteSet kPlain = [] {
  ascii::ByteSet set{};
  for (std::size_t c = ' '; c < set.size(); ++c) set[c] = c != '"' && c != '\\';
  return set;
}();

void append_utf8(std::string& out, std::uint32_t code_point) {
  if (code_point < 0x80) return out.push_back(static_cast<char>(code_point));
  const int continuations = 1 + (code_point >= 0x800 ? 1 : 0) + (code_point >= 0x10000 ? 1 : 0);
  const std::uint32_t lead_bits = 0xFF80U >> continuations;
  out.push_back(static_cast<char>(lead_bits | (code_point >> (6 * continuations))));
  for (int i = continuations - 1; i >= 0; --i) {
    out.push_back(static_cast<char>(0x80 | ((code_point >> (6 * i)) & 0x3F)));
  }
}

}  // namespace

void JsonReader::fail(std::string_view problem) const {
  throw JsonError{std::string(problem), at_};
}

void JsonReader::expect(char wanted) {
  if (next_char() != wanted) fail(std::string("expected '") + wanted + "'");
  ++at_;
}

bool JsonReader::consume(std::string_view word) {
  if (!text_.substr(at_).starts_with(word)) return false;
  at_ += word.size();
  return true;
}

// Whether the object or array has anything in it.
bool JsonReader::open(char opener, char closer) {
  if (next_char() != opener) fail(opener == '{' ? "expected an object" : "expected an array");
  if (depth_ == kMaxDepth) fail("it nests more than " + std::to_string(kMaxDepth) + " deep");
  ++at_;
  ++depth_;
  return next_char() != closer || next(closer);
}

// Whether another member or element follows.
bool JsonReader::next(char closer) {
  const char c = next_char();
  if (c != ',' && c != closer) fail(std::string("expected ',' or '") + closer + "'");
  ++at_;
  if (c == closer) --depth_;
  return c == ',';
}

void JsonReader::skip_plain_characters() {
  std::size_t at = at_;
  while (at < text_.size() && kPlain[static_cast<unsigned char>(text_[at])]) ++at;
  at_ = at;
  if (at == text_.size()) fail("the text ends inside a string");
}

std::string_view JsonReader::read_string() {
  if (next_char() != '"') fail("expected a string");
  std::size_t start = ++at_;
  skip_plain_characters();
  if (text_[at_] == '"') return text_.substr(start, at_++ - start);

  unescaped_.clear();
  while (true) {
    unescaped_ += text_.substr(start, at_ - start);
    if (consume("\"")) return unescaped_;
    if (!consume("\\")) fail("a control character in a string must be escaped");
    read_escape();
    start = at_;
    skip_plain_characters();
  }
}

void JsonReader::read_escape() {
  if (!consume("u")) {
    constexpr std::string_view kLetters = R"("\/bfnrt)";
    constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
    const std::size_t index = at_ < text_.size() ? kLetters.find(text_[at_]) : kLetters.size();
    if (index >= kLetters.size()) fail("unknown escape in a string");
    ++at_;
    return unescaped_.push_back(kMeanings[index]);
  }
  std::uint32_t code_point = read_code_unit();
  if (code_point >= 0xD800 && code_point <= 0xDFFF) {
    const std::size_t after_first = at_;
    const std::uint32_t low = code_point < 0xDC00 && consume("\\u") ? read_code_unit() : 0;
    if (low >= 0xDC00 && low <= 0xDFFF) {
      code_point = 0x10000 + ((code_point - 0xD800) << 10) + (low - 0xDC00);
    } else {
      code_point = 0xFFFD;
      at_ = after_first;
    }
  }
  append_utf8(unescaped_, code_point);
}

std::uint32_t JsonReader::read_code_unit() {
  const std::string_view digits = text_.substr(at_, 4);
  std::uint32_t unit = 0;
  const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), unit, 16).ptr;
  if (end - digits.data() != 4) fail("\\u needs four hexadecimal digits");
  at_ += 4;
  return unit;
}

std::size_t JsonReader::number_length(std::string_view text) {
  std::size_t at = 0;
  const auto take = [&](char one, char other) {
    const bool found = at < text.size() && (text[at] == one || text[at] == other);
    if (found) ++at;
    return found;
  };
  const auto take_digits = [&] {
    const std::size_t start = at;
    while (at < text.size() && ascii::is_digit(text[at])) ++at;
    return at > start;
  };
  take('-', '-');
  if (!take('0', '0') && !take_digits()) return 0;
  if (take('.', '.') && !take_digits()) return 0;
  if (take('e', 'E')) {
    take('+', '-');
    if (!take_digits()) return 0;
  }
  return at;
}

std::string_view JsonReader::read_number() {
  next_char();
  const std::string_view number = text_.substr(at_, number_length(text_.substr(at_)));
  if (number.empty()) fail("expected a number");
  at_ += number.size();
  return number;
}

bool JsonReader::read_bool() {
  next_char();
  if (consume("true")) return true;
  if (consume("false")) return false;
  fail("expected true or false");
}

std::string_view JsonReader::skip() {
  const Kind kind = peek();
  const std::size_t start = at_;
  switch (kind) {
    case Kind::kObject:
      read_object([&](std::string_view /*name*/) { skip(); });
      break;
    case Kind::kArray:
      read_array([&] { skip(); });
      break;
    case Kind::kString:
      read_string();
      break;
    case Kind::kNumber:
      read_number();
      break;
    case Kind::kBool:
      read_bool();
      break;
    case Kind::kNull:
      if (!consume("null")) fail("expected a value");
      break;
  }
  return text_.substr(start, at_ - start);
}

bool JsonReader::find_member(std::string_view name) {
  for (bool more = open('{', '}'); more; more = next('}')) {
    const bool found = read_string() == name;
    expect(':');
    if (found) return true;
    skip();
  }
  return false;
}

JsonReader JsonReader::from(std::size_t offset) const {
  JsonReader other(text_);
  other.at_ = offset;
  other.depth_ = depth_;
  return other;
}

void JsonReader::finish() {
  at_ = text_.find_first_not_of(" \n\t\r", at_);
  if (at_ != std::string_view::npos) fail("more follows the value");
}

}  // namespace fanout::internal
