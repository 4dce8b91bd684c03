#include "fanout/web/internal/template/builtins/builtins.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "fanout/base/text.h"
#include "fanout/web/internal/template/builtins/list_filters.h"
#include "fanout/web/internal/template/builtins/operations.h"

namespace fanout::web::internal::templates {
namespace {

using fanout::internal::to_absl;
using Kind = Type::Kind;
using Result = std::optional<Type>;
using Types = const std::vector<Type>&;

template <Kind kKind>
bool is(const Type& type) {
  return type.kind == kKind;
}
bool is_text(const Type& type) { return type.kind == Kind::kString || type.kind == Kind::kUrl; }
bool is_ordered(const Type& type) { return type.is_number() || is_text(type); }

constexpr Requirement kAnything{[](const Type&) { return true; }, true};
constexpr Requirement kScalar{[](const Type& type) { return type.is_printable(); }, true};
constexpr Requirement kText{is_text, true};
constexpr Requirement kOrdered{is_ordered};
constexpr Requirement kNumber{[](const Type& type) { return type.is_number(); }};
constexpr Requirement kInt{is<Kind::kInt>};
constexpr Requirement kBool{is<Kind::kBool>, true};
constexpr Requirement kList{is<Kind::kList>, true};
constexpr Requirement kElements{is<Kind::kList>, true, true};
constexpr Requirement kMap{is<Kind::kMap>, true};

template <Kind kKind>
Result gives(Types /*types*/) {
  return Type{kKind};
}
constexpr auto kGivesBool = gives<Kind::kBool>;
constexpr auto kGivesInt = gives<Kind::kInt>;
constexpr auto kGivesString = gives<Kind::kString>;

Result gives_same(Types types) { return types[0]; }
Result gives_element(Types types) { return types[0].element(); }
Result gives_common(Types types) { return common_type(types[0], types[1]); }

// Refuses 1 == "1", which Jinja would take, and find false every time.
Result if_comparable(const Type& a, const Type& b) {
  const bool are_alike = (is_text(a) && is_text(b)) || common_type(a, b).kind < Kind::kScalar;
  const bool is_mixed = a.kind == Kind::kScalar || b.kind == Kind::kScalar;
  if (!a.is_printable() || !b.is_printable() || !(are_alike || is_mixed)) return std::nullopt;
  return Type{Kind::kBool};
}

// For sort, min and max, which are given pairs of a key and an element.
Result if_keys_are_ordered(Types types, Type result) {
  return is_ordered(types[0].element().parts[0]) ? Result(std::move(result)) : std::nullopt;
}
Result gives_keyed_element(Types types) {
  return if_keys_are_ordered(types, types[0].element().element());
}

// What Python, and so Jinja, takes for white space.
constexpr auto kSpaces = std::to_array<std::string_view>(
    {" ",      "\t",     "\n",     "\v",     "\f",     "\r",     "\x1c",   "\x1d",
     "\x1e",   "\x1f",   "\u0085", "\u00a0", "\u1680", "\u2000", "\u2001", "\u2002",
     "\u2003", "\u2004", "\u2005", "\u2006", "\u2007", "\u2008", "\u2009", "\u200a",
     "\u2028", "\u2029", "\u202f", "\u205f", "\u3000"});

Value trimmed(Arguments arguments) {
  const std::string whole = text_of(arguments[0]);
  std::string_view text = whole;
  for (std::size_t size = 0; size != text.size();) {
    size = text.size();
    for (const std::string_view space : kSpaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

template <char kSymbol>
Builtin arithmetic(std::string_view name) {
  return {name,
          {{"a", kNumber}, {"b", kNumber}},
          kSymbol == '/' ? gives<Kind::kFloat> : gives_common,
          [](Arguments a) { return calculate(kSymbol, a[0], a[1]); }};
}

template <class Holds>
Builtin comparison(std::string_view name, Requirement each) {
  return {name,
          {{"a", each}, {"b", each}},
          [](Types t) { return if_comparable(t[0], t[1]); },
          [](Arguments a) {
            const std::partial_ordering order = compare(a[0], a[1]);
            if (order == std::partial_ordering::unordered) {
              return Value(std::same_as<Holds, std::not_equal_to<>>);
            }
            return Value(Holds()(std::is_lt(order) ? -1 : int{std::is_gt(order)}, 0));
          }};
}

template <Case kCase>
Builtin case_filter(std::string_view name) {
  return {name, {{"s", kScalar}}, kGivesString, [](Arguments a) {
            return Value(change_case(text_of(a[0]), kCase));
          }};
}

Value negated(const Value& number) {
  if (number.kind() == Value::Kind::kFloat) return -number.as_float();
  return calculate('-', 0, number);
}

Value absolute(Arguments a) { return std::signbit(to_double(a[0])) ? negated(a[0]) : a[0]; }

bool is_multiple(const Value& a, const Value& b) { return !is_true(calculate('%', a, b)); }

Value joined(Arguments a) { return text_of(a[0]) + text_of(a[1]); }

std::optional<double> read_number(const Value& value) {
  if (value.kind() == Value::Kind::kNull) throw ValueError("a value is undefined");
  if (value.kind() < Value::Kind::kString) return to_double(value);
  double real = 0;
  return absl::SimpleAtod(to_absl(value.text()), &real) ? std::optional(real) : std::nullopt;
}

Value as_integer(Arguments a) {
  const Value::Kind kind = a[0].kind();
  if (kind == Value::Kind::kInt || kind == Value::Kind::kUnsigned) return a[0];
  std::int64_t exact = 0;
  if (kind == Value::Kind::kString && absl::SimpleAtoi(to_absl(a[0].text()), &exact)) return exact;
  const std::optional<double> real = read_number(a[0]);
  return real && std::abs(*real) < 0x1p63 ? Value(static_cast<std::int64_t>(*real)) : a[1];
}

Value as_float(Arguments a) {
  const std::optional<double> real = read_number(a[0]);
  return real ? Value(*real) : a[1];
}

Value rounded(Arguments a) {
  const std::string_view method = a[2].text();
  if (method == "common") return round_to_even(a[0], a[1].as_int());
  if (method != "ceil" && method != "floor")
    throw ValueError("round's method is common, ceil or floor");
  const double scale = std::pow(10.0, to_double(a[1]));
  const double scaled = to_double(a[0]) * scale;
  // Adding zero turns -0.0 into 0.0, as Python's way through an integer does.
  return ((method == "ceil" ? std::ceil(scaled) : std::floor(scaled)) / scale) + 0.0;
}

Value truncated(Arguments a) {
  const std::wstring text = decode(a[0].text());
  const std::int64_t room = a[1].as_int() - std::ssize(decode(a[3].text()));
  if (a[1].as_int() < 0 || room < 0 || a[4].as_int() < 0) {
    throw ValueError("truncate's length is less than that of its end");
  }
  if (std::ssize(text) - a[4].as_int() <= a[1].as_int()) return a[0];
  std::wstring_view kept = std::wstring_view(text).substr(0, room);
  if (!a[2].as_bool()) kept = kept.substr(0, kept.rfind(' '));
  return encode(kept).append(a[3].text());
}

Value replaced(Arguments a) {
  if (text_of(a[1]).empty()) throw ValueError("replace has no text to look for");
  return absl::StrReplaceAll(text_of(a[0]), {{text_of(a[1]), text_of(a[2])}});
}

Value text_slice(std::string_view text, const Value& first, const Value& last) {
  const std::wstring characters = decode(text);
  const auto [begin, end] = slice_bounds(characters.size(), first, last);
  return encode(std::wstring_view(characters).substr(begin, end - begin));
}

Value character_at(std::string_view text, const Value& index) {
  const std::wstring characters = decode(text);
  const std::optional<std::size_t> at = index_within(characters.size(), index);
  return at ? Value(encode({&characters[*at], 1})) : Value();
}

// The tables read best as they are laid out here.
// clang-format off
std::vector<Builtin> operators() {
  return {
    arithmetic<'+'>("+"), arithmetic<'-'>("-"), arithmetic<'*'>("*"),
    arithmetic<'/'>("/"), arithmetic<'d'>("//"), arithmetic<'%'>("%"),
    comparison<std::equal_to<>>("==", kScalar), comparison<std::not_equal_to<>>("!=", kScalar),
    comparison<std::less<>>("<", kOrdered), comparison<std::less_equal<>>("<=", kOrdered),
    comparison<std::greater<>>(">", kOrdered), comparison<std::greater_equal<>>(">=", kOrdered),
    {"+", {{"a", kNumber}}, gives_same, [](Arguments a) { return a[0]; }},
    {"-", {{"a", kNumber}}, gives_same, [](Arguments a) { return negated(a[0]); }},
    {"+", {{"a", kText}, {"b", kText}}, kGivesString, joined},
    {"+", {{"a", kList}, {"b", kList}}, gives_common, concatenated},
    {"~", {{"a", kScalar}, {"b", kScalar}}, kGivesString, joined},
    {"not", {{"a", kAnything}}, kGivesBool, [](Arguments a) { return Value(!is_true(a[0])); }},
    {"in", {{"a", kText}, {"b", kText}}, kGivesBool,
     [](Arguments a) { return Value(a[1].text().find(a[0].text()) != std::string_view::npos); }},
    {"in", {{"a", kScalar}, {"b", kElements}},
     [](Types t) { return if_comparable(t[0], t[1].element()); }, is_among},
    {"[]", {{"list", kList}, {"index", kInt}}, gives_element,
     [](Arguments a) { return element_at(a[0], a[1]); }},
    {"[]", {{"s", kText}, {"index", kInt}}, kGivesString,
     [](Arguments a) { return character_at(a[0].text(), a[1]); }},
    {"[:]", {{"list", kList}, {"first", kInt}, {"last", kInt}}, gives_same, sliced},
    {"[:]", {{"s", kText}, {"first", kInt}, {"last", kInt}}, kGivesString,
     [](Arguments a) { return text_slice(a[0].text(), a[1], a[2]); }},
    {"is defined", {{"value", kAnything}}, kGivesBool,
     [](Arguments a) { return Value(a[0].kind() != Value::Kind::kNull); }},
    {"is even", {{"value", kNumber}}, kGivesBool,
     [](Arguments a) { return Value(is_multiple(a[0], 2)); }},
    {"is odd", {{"value", kInt}}, kGivesBool,
     [](Arguments a) { return Value(!is_multiple(a[0], 2)); }},
    {"is divisibleby", {{"value", kNumber}, {"num", kNumber}}, kGivesBool,
     [](Arguments a) { return Value(is_multiple(a[0], a[1])); }},
  };
}

std::vector<Builtin> scalar_filters() {
  return {
    case_filter<Case::kLower>("|lower"), case_filter<Case::kUpper>("|upper"),
    case_filter<Case::kCapitalized>("|capitalize"), case_filter<Case::kTitle>("|title"),
    {"|abs", {{"x", kNumber}}, gives_same, absolute},
    {"|int", {{"value", kScalar}, {"default", kInt, 0}}, kGivesInt, as_integer},
    {"|float", {{"value", kScalar}, {"default", kNumber, 0.0}}, gives<Kind::kFloat>, as_float},
    {"|round", {{"value", kNumber}, {"precision", kInt, 0}, {"method", kText, "common"}},
     gives<Kind::kFloat>, rounded},
    {"|string", {{"value", kScalar}}, kGivesString, [](Arguments a) { return Value(text_of(a[0])); }},
    {"|trim", {{"value", kScalar}}, kGivesString, trimmed},
    {"|truncate", {{"s", kText}, {"length", kInt, 255}, {"killwords", kBool, false},
                   {"end", kText, "..."}, {"leeway", kInt, 5}}, kGivesString, truncated},
    {"|replace", {{"s", kScalar}, {"old", kScalar}, {"new", kScalar}}, kGivesString, replaced},
    {"|format", {{"value", kText}, {"arguments", kElements}},
     [](Types t) { return t[1].element().is_printable() ? kGivesString(t) : std::nullopt; },
     [](Arguments a) { return Value(format(a[0].text(), a[1])); }},
    {"|length", {{"s", kText}}, kGivesInt, [](Arguments a) { return Value(decode(a[0].text()).size()); }},
    {"|first", {{"s", kText}}, kGivesString, [](Arguments a) { return character_at(a[0].text(), 0); }},
    {"|last", {{"s", kText}}, kGivesString, [](Arguments a) { return character_at(a[0].text(), -1); }},
    {".startswith", {{"s", kText}, {"prefix", kText}}, kGivesBool,
     [](Arguments a) { return Value(a[0].text().starts_with(a[1].text())); }},
    {".endswith", {{"s", kText}, {"suffix", kText}}, kGivesBool,
     [](Arguments a) { return Value(a[0].text().ends_with(a[1].text())); }},
  };
}

std::vector<Builtin> container_filters() {
  const auto gives_ints = [](Types) -> Result { return list_of({Kind::kInt}); };
  const auto length = [](Arguments a) { return Value(size_of(a[0])); };
  return {
    {"|length", {{"list", kList}}, kGivesInt, length},
    {"|length", {{"map", kMap}}, kGivesInt, length},
    {"|first", {{"list", kList}}, gives_element, [](Arguments a) { return element_at(a[0], 0); }},
    {"|last", {{"list", kList}}, gives_element, [](Arguments a) { return element_at(a[0], -1); }},
    {"|list", {{"list", kList}}, gives_same, [](Arguments a) { return a[0]; }},
    {"|reverse", {{"list", kList}}, gives_same, reversed},
    {"|batch", {{"list", kList}, {"linecount", kInt}},
     [](Types t) -> Result { return list_of(t[0]); }, batched},
    {"|join", {{"list", kElements}, {"d", kScalar, ""}},
     [](Types t) { return t[0].element().is_printable() ? kGivesString(t) : std::nullopt; }, join},
    {"|sum", {{"list", kElements}},
     [](Types t) { return t[0].element().is_number() ? gives_element(t) : std::nullopt; }, sum},
    {"|sort", {{"list", kList}, {"reverse", kBool, false}, {"case_sensitive", kBool, false}},
     [](Types t) { return if_keys_are_ordered(t, list_of(t[0].element().element())); },
     [](Arguments a) { return Value(sorted(a[0], a[1].as_bool(), a[2].as_bool())); }},
    {"|min", {{"list", kList}, {"case_sensitive", kBool, false}}, gives_keyed_element,
     [](Arguments a) { return element_at(sorted(a[0], false, a[1].as_bool()), 0); }},
    {"|max", {{"list", kList}, {"case_sensitive", kBool, false}}, gives_keyed_element,
     [](Arguments a) { return element_at(sorted(a[0], true, a[1].as_bool()), 0); }},
    {".items", {{"map", kMap}},
     [](Types t) -> Result { return list_of(pair_of(t[0].parts[0], t[0].parts[1])); }, items},
    {".keys", {{"map", kMap}}, [](Types t) -> Result { return list_of(t[0].parts[0]); }, keys},
    {".values", {{"map", kMap}}, [](Types t) -> Result { return list_of(t[0].parts[1]); }, values},
    {"range", {{"stop", kInt}}, gives_ints, [](Arguments a) { return range(0, a[0], 1); }},
    {"range", {{"start", kInt}, {"stop", kInt}, {"step", kInt, 1}}, gives_ints,
     [](Arguments a) { return range(a[0], a[1], a[2]); }},
    {"(,)", {{"key", kAnything}, {"element", kAnything}},
     [](Types t) -> Result { return pair_of(t[0], t[1]); },
     [](Arguments a) { return make_pair(a[0], a[1]); }},
  };
}
// clang-format on

}  // namespace

const std::vector<Builtin>& builtins() {
  static const std::vector<Builtin>& table = *[] {
    auto* all = new std::vector(operators());
    for (const auto& more : {scalar_filters(), container_filters()}) {
      all->insert(all->end(), more.begin(), more.end());
    }
    return all;
  }();
  return table;
}

Type pair_of(Type first, Type second) {
  return {
      .kind = Kind::kRecord, .parts = {std::move(first), std::move(second)}, .names = {"0", "1"}};
}

}  // namespace fanout::web::internal::templates
