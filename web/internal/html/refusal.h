#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

// Every reason for refusing a literal or a template, with what to do instead. It is a macro because
// clang takes the text of an error only as a string literal: see Literal.
#define FANOUT_HTML_REFUSALS(X)                                                                    \
  X(kInName, "a hole cannot go in a tag or attribute name: for a flag, write checked?={}")         \
  X(kUnquoted, "a hole cannot go in an unquoted attribute value: add quotes")                      \
  X(kInComment, "a hole cannot go in a comment or doctype: move it out")                           \
  X(kInHandler, "a hole cannot go in an on* handler: put the value in a data- attribute")          \
  X(kInFrameworkCode,                                                                              \
    "a hole cannot go in an attribute that htmx, Alpine or Vue runs: put the value in a data- "    \
    "attribute, a hidden input or the URL")                                                        \
  X(kTextInStyle, "a hole in a style attribute takes only a number: for text, choose a class")     \
  X(kInSrcdoc, "a hole cannot go in srcdoc, which holds HTML: serve that page from a route")       \
  X(kInAnimation,                                                                                  \
    "a hole cannot go in an SVG animation, which can set a link to a script: use CSS")             \
  X(kInPragma, "a hole cannot go in <meta http-equiv> or <meta charset>: set a header instead")    \
  X(kInRel, "a hole cannot go in rel, which says whether a <link> loads code: write it out")       \
  X(kInHost,                                                                                       \
    "a hole cannot choose the host of a URL: end the host with / first, or pass a whole URL or a " \
    "TrustedUrl")                                                                                  \
  X(kInCodeUrl,                                                                                    \
    "in a URL that loads code (script, stylesheet, object, use, base) a hole goes after the ? or " \
    "#: move it there, or pass a TrustedUrl")                                                      \
  X(kInFrameHost,                                                                                  \
    "a frame loads code, so write out the start of its URL, as in https://host/ or /, or pass a "  \
    "TrustedUrl")                                                                                  \
  X(kInScriptUrl, "a hole cannot go in a javascript: or data: URL: use a data- attribute")         \
  X(kReferenceInUrl,                                                                               \
    "a URL with a hole cannot have a character reference before its ?: percent-encode that "       \
    "character")                                                                                   \
  X(kInCode,                                                                                       \
    "a hole cannot go in <script> or <style>: put the value in a data- attribute or in <script "   \
    "type=application/json>")                                                                      \
  X(kInRawText,                                                                                    \
    "a hole cannot go in raw text, or follow a < in <title> or <textarea>: write &lt; for <")      \
  X(kInJsonEscape, "a hole in JSON cannot follow a backslash or <: remove that character")         \
  X(kHtmlOutOfPlace, "TrustedHtml goes only between tags: here, pass a string")                    \
  X(kCommentInCode, "<!-- in a script or style can hide its end tag: remove it")                   \
  X(kStrayEquals, "an = in a tag must follow an attribute's name: remove it")                      \
  X(kQuotedFlag, "a conditional attribute is written name?={}, without quotes")                    \
  X(kFlagNeedsBool, "a conditional attribute, name?={}, takes a bool")                             \
  X(kNeedsSpace, "a conditional attribute must be followed by a space or >")                       \
  X(kEndsInTag, "the literal ends inside a tag or comment: write each one in a single call")       \
  X(kEndsInRawText,                                                                                \
    "close <script>, <style>, <title> and <textarea> in the literal that opens them")              \
  X(kEndsInInert, "close <template>, <noscript> and <math> in the literal that opens them")        \
  X(kTooFewArguments, "more holes than arguments: pass one for each {}, or write { } as text")     \
  X(kTooManyArguments,                                                                             \
    "more arguments than holes: only {} is a hole, and not in <script> or <style>")

namespace fanout::web::internal {

enum class HtmlRefusal : std::uint8_t {
  kNone,
#define FANOUT_NAME(name, text) name,
  FANOUT_HTML_REFUSALS(FANOUT_NAME)
#undef FANOUT_NAME
};

constexpr std::string_view explain(HtmlRefusal refusal) {
#define FANOUT_EXPLAIN(name, text) \
  if (refusal == HtmlRefusal::name) return (text);
  FANOUT_HTML_REFUSALS(FANOUT_EXPLAIN)
#undef FANOUT_EXPLAIN
  return {};
}

template <std::size_t kSize>
struct Why {
  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr Why(const char (&reason)[kSize]) { std::copy_n(reason, kSize, text); }

  char text[kSize] = {};
};

// Not constexpr, so calling it stops the build, with an error that shows its template argument.
template <Why kWhy>
void refused_html() {}

constexpr void stop_build_if(HtmlRefusal refusal) {
  if (refusal == HtmlRefusal::kNone) return;
#if __has_builtin(__builtin_constexpr_diag)
  // A new g++ would first say only that the literal is no constant expression.
  __builtin_constexpr_diag(/*error*/ 2, "", explain(refusal));
#endif
#define FANOUT_STOP(name, text) \
  if (refusal == HtmlRefusal::name) refused_html<text>();
  FANOUT_HTML_REFUSALS(FANOUT_STOP)
#undef FANOUT_STOP
}

}  // namespace fanout::web::internal
