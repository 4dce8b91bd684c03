#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "fanout/base/ascii.h"
#include "fanout/web/internal/html/html_rules.h"

namespace fanout::web::internal {

// What to do after a stretch of a literal has been copied.
enum class Action : std::uint8_t {
  kText,      // Write the next value, escaped.
  kUrl,       // Write it as the start of a URL.
  kUrlPart,   // Write it percent-encoded.
  kFlag,      // The stretch is an attribute's name: take it back unless the value is true.
  kOpenUrl,   // A URL whose scheme depends on values starts here,
  kCloseUrl,  // and ends here: judge the whole of it.
  kNothing,
  kEnd,
};

struct Step {
  std::uint32_t begin = 0;
  std::uint32_t size = 0;
  Action action = Action::kEnd;
};

constexpr std::size_t max_steps(std::size_t holes) { return (3 * holes) + 1; }

// Reads a literal as a browser's tokenizer would, and turns it into steps. A literal must end
// where it began, between tags, so that each one can be judged without knowing the others.
class HtmlParser {
 public:
  // `is_bool` has an entry for each argument; `steps` has room for max_steps() of them.
  constexpr HtmlParser(std::string_view text, std::span<const bool> is_bool, std::span<Step> steps)
      : text_(text), is_bool_(is_bool), steps_(steps) {}

  constexpr void parse() {
    while (at_ < text_.size()) {
      if (at_hole()) {
        hole(Action::kText);
      } else if (text_[at_++] == '<') {
        markup();
      }
    }
    if (open_inert_ > 0) {
      refuse_html("close <template>, <noscript> and <math> in the literal that opens them");
    }
    if (holes_ < is_bool_.size()) {
      refuse_html("more arguments than holes: only {} is a hole, and not in <script> or <style>");
    }
    step(Action::kEnd);
  }

 private:
  // What a tag has shown so far. Some holes can be judged only at its end.
  struct Tag {
    std::string_view name{};
    std::string_view rel{};
    bool has_hole = false;
    bool is_pragma = false;
  };

  constexpr bool at_hole() const {
    return at_ + 1 < text_.size() && text_[at_] == '{' && text_[at_ + 1] == '}';
  }
  constexpr bool at(std::string_view word) const {
    return ascii::begins_with(text_.substr(at_), word);
  }
  constexpr std::string_view since(std::size_t begin) const {
    return text_.substr(begin, at_ - begin);
  }

  constexpr char peek() const {
    if (at_ == text_.size()) {
      refuse_html("the literal ends inside a tag or comment: write each one in a single call");
    }
    return text_[at_];
  }

  constexpr void skip_spaces() {
    while (ascii::is_space(peek())) ++at_;
  }

  constexpr void step(Action action) { step(action, at_); }
  constexpr void step(Action action, std::size_t end) {
    if (step_count_ == steps_.size()) refuse_html("more holes than arguments");
    steps_[step_count_++] = {static_cast<std::uint32_t>(copied_),
                             static_cast<std::uint32_t>(end - copied_), action};
    copied_ = at_;
  }

  constexpr void hole(Action action) { hole(action, at_); }
  constexpr void hole(Action action, std::size_t stretch_end) {
    if (holes_++ == is_bool_.size()) refuse_html("more holes than arguments");
    at_ += 2;
    step(action, stretch_end);
  }

  // Just after a '<'.
  constexpr void markup() {
    if (at("!--")) return comment();
    const bool closing = peek() == '/';
    if (closing) ++at_;
    if (ascii::is_letter(peek()) || at_hole()) return tag(closing);
    if (!closing && peek() != '!' && peek() != '?') return;
    while (peek() != '>') skip_in_comment();
  }

  constexpr void comment() {
    ++at_;
    const std::size_t dashes = at_;
    while (!at("-->") && !(at_ >= dashes + 2 && at("--!>"))) skip_in_comment();
  }

  constexpr void skip_in_comment() {
    if (peek() == '{' && at_hole()) refuse_html("a hole cannot go in a comment or doctype");
    ++at_;
  }

  constexpr std::string_view name() {
    const std::size_t begin = at_;
    do {
      if (at_hole()) {
        refuse_html("a hole cannot go in a tag or attribute name: for a flag, write checked?={}");
      }
      ++at_;
    } while (!ascii::is_space(peek()) && peek() != '/' && peek() != '>' && peek() != '=');
    return since(begin);
  }

  constexpr void tag(bool closing) {
    Tag tag{.name = name()};
    while (peek() != '>') {
      if (ascii::is_space(peek()) || peek() == '/') {
        ++at_;
      } else {
        attribute(tag);
      }
    }
    ++at_;
    if (tag.has_hole && tag.is_pragma && is_one_of(tag.name, {"meta"})) {
      refuse_html("a hole cannot go in <meta http-equiv> or <meta charset>: set a header instead");
    }
    if (tag.has_hole && is_one_of(tag.name, {"link"}) && !is_passive_link(tag.rel)) {
      refuse_html("a hole cannot go in a <link> that loads code: only in rel=canonical, icon...");
    }
    if (is_one_of(tag.name, {"math", "noscript", "template"})) open_inert_ += closing ? -1 : 1;
    if (!closing) content(tag.name);
  }

  constexpr void attribute(Tag& tag) {
    const std::size_t begin = at_;
    const std::string_view attribute = name();
    tag.is_pragma |= is_one_of(attribute, {"charset", "http-equiv"});
    skip_spaces();
    if (peek() != '=') return;
    ++at_;
    skip_spaces();
    if (attribute.ends_with('?')) return flag(begin, attribute.size() - 1);

    const std::size_t holes_before = holes_;
    const bool quoted = peek() == '"' || peek() == '\'';
    const std::string_view value = quoted ? quoted_value(tag.name, attribute) : unquoted_value();
    if (tag.rel.data() == nullptr && is_one_of(attribute, {"rel"})) tag.rel = value;
    tag.has_hole |= holes_ > holes_before && !is_one_of(attribute, {"nonce"});
  }

  // name?={}
  constexpr void flag(std::size_t name_begin, std::size_t name_size) {
    if (!at_hole()) refuse_html("a conditional attribute is written name?={}, without quotes");
    step(Action::kNothing, name_begin);
    copied_ = name_begin;
    hole(Action::kFlag, name_begin + name_size);
    if (!is_bool_[holes_ - 1]) refuse_html("a conditional attribute, name?={}, takes a bool");
    if (!ascii::is_space(peek()) && peek() != '>' && peek() != '/') {
      refuse_html("a conditional attribute, name?={}, must be followed by a space or >");
    }
  }

  constexpr std::string_view unquoted_value() {
    const std::size_t begin = at_;
    for (; !ascii::is_space(peek()) && peek() != '>'; ++at_) {
      if (at_hole()) refuse_html("a hole cannot go in an unquoted attribute value: add quotes");
    }
    return since(begin);
  }

  constexpr std::string_view quoted_value(std::string_view tag, std::string_view attribute) {
    const char quote = text_[at_++];
    const std::size_t begin = at_;
    while (peek() != quote) ++at_;
    const std::size_t end = at_;
    const std::string_view value = since(begin);
    if (has_hole(value)) {
      at_ = begin;
      switch (classify_attribute(tag, attribute)) {
        case AttributeKind::kText:
          while (at_ < end) skip_or_hole(Action::kText);
          break;
        case AttributeKind::kUrl:
          url(end);
          break;
        case AttributeKind::kUrlList:
          url_list(end);
          break;
      }
    }
    at_ = end + 1;
    return value;
  }

  static constexpr bool has_hole(std::string_view text) {
    return text.find("{}") != std::string_view::npos;
  }

  constexpr void skip_or_hole(Action action) {
    if (at_hole()) return hole(action);
    ++at_;
  }

  constexpr void url_list(std::size_t end) {
    while (at_ < end) {
      std::size_t word_end = at_;
      while (word_end < end && !ascii::is_space(text_[word_end]) && text_[word_end] != ',')
        ++word_end;
      url(word_end);
      ++at_;
    }
  }

  constexpr void url(std::size_t end) {
    while (at_ < end && ascii::is_space(peek())) ++at_;
    const std::string_view value = text_.substr(at_, end - at_);
    const std::string_view head = value.substr(0, value.find_first_of(":/?#"));
    if (Scheme(value).is_code()) refuse_html("a hole cannot go in a javascript: or data: URL");
    if (may_hide_a_scheme(value.substr(0, head.size() + 1))) {
      refuse_html("a URL with a hole cannot have a character reference before its first / or ?");
    }
    const bool judged = has_hole(head);
    if (judged) step(Action::kOpenUrl);
    while (at_hole()) hole(Action::kUrl);
    while (at_ < end) skip_or_hole(Action::kUrlPart);
    if (judged) step(Action::kCloseUrl);
  }

  // The browser decodes character references before it looks for a scheme, and Scheme does not.
  static constexpr bool may_hide_a_scheme(std::string_view head) {
    const std::size_t ampersand = head.find('&');
    if (ampersand == std::string_view::npos) return false;
    const std::string_view rest = head.substr(ampersand);
    return !rest.starts_with("&amp;") && rest.find_first_of("#;") != std::string_view::npos;
  }

  // The content of the elements in which a browser looks for nothing but the end tag.
  constexpr void content(std::string_view tag) {
    const bool is_code = is_one_of(tag, {"script", "style"});
    bool takes_text = is_one_of(tag, {"textarea", "title"});
    if (!is_code && !takes_text &&
        !is_one_of(tag, {"iframe", "noembed", "noframes", "plaintext", "xmp"})) {
      return;
    }
    while (!at_end_tag(tag)) {
      if (at_ == text_.size()) {
        refuse_html(
            "close <script>, <style>, <title> and <textarea> in the literal that opens them");
      }
      if (text_[at_] == '<') {
        if (is_code && at("<!--")) refuse_html("<!-- in a script or style can hide its end tag");
        takes_text = false;  // Inside <svg> this would be a tag.
      }
      if (is_code || !at_hole()) {
        ++at_;
      } else if (takes_text) {
        hole(Action::kText);
      } else {
        refuse_html("a hole cannot go in raw text, or follow a < in <title> or <textarea>");
      }
    }
  }

  constexpr bool at_end_tag(std::string_view tag) const {
    const std::size_t after = at_ + 2 + tag.size();
    if (after >= text_.size() || text_[at_] != '<' || text_[at_ + 1] != '/') return false;
    return ascii::begins_with(text_.substr(at_ + 2), tag) &&
           (ascii::is_space(text_[after]) || text_[after] == '>' || text_[after] == '/');
  }

  std::string_view text_;
  std::span<const bool> is_bool_;
  std::span<Step> steps_;
  std::size_t at_ = 0;
  std::size_t copied_ = 0;  // Everything before this belongs to a step.
  std::size_t step_count_ = 0;
  std::size_t holes_ = 0;
  // Elements in which the script that fills a deferred part would not run.
  int open_inert_ = 0;
};

}  // namespace fanout::web::internal
