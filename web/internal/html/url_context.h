#pragma once

#include <cstdint>
#include <string_view>

#include "fanout/base/ascii.h"
#include "fanout/web/internal/html/hole.h"
#include "fanout/web/internal/html/html_rules.h"
#include "fanout/web/internal/html/refusal.h"

// The rule for URLs. A value at the very start is a whole URL. Any later value is data within what
// has been fixed before it, and so may never choose the scheme or host, or climb the path.
namespace fanout::web::internal {

// Reads a URL as a browser does, as far as telling its parts apart (the URL Standard, 4.4). It
// reads a literal when that is checked, and the finished URL if values leave any doubt.
class UrlReader {
 public:
  enum class Part : std::uint8_t {
    kStart,
    kWord,         // A scheme if a colon follows, and otherwise the start of a path.
    kAfterScheme,  // Of one that needs no host, such as mailto:
    kFirstSlash,   // A second one would begin a host.
    kBeforeHost,
    kHost,
    kPath,
    kQuery,  // Or fragment.
  };
  enum class Scheme : std::uint8_t { kNone, kSafe, kOther, kCode };

  [[nodiscard]] constexpr Part part() const { return part_; }
  [[nodiscard]] constexpr Scheme scheme() const { return scheme_; }
  [[nodiscard]] constexpr bool at_host() const {
    return part_ == Part::kBeforeHost || part_ == Part::kHost;
  }

  static constexpr bool is_slash(char c) { return c == '/' || c == '\\'; }

  constexpr void read(char c) {
    if (part_ == Part::kQuery || c == '\t' || c == '\n' || c == '\r') return;
    if (c == '?' || c == '#') return move_to(Part::kQuery);
    switch (part_) {
      case Part::kStart:
        if (static_cast<unsigned char>(c) <= ' ') return;
        if (!ascii::is_letter(c)) return move_to(is_slash(c) ? Part::kFirstSlash : Part::kPath);
        part_ = Part::kWord;
        return word_.add(c);
      case Part::kWord:
        if (c == ':') return end_scheme();
        if (ascii::is_letter(c) || ascii::is_digit(c) || c == '+' || c == '-' || c == '.') {
          return word_.add(c);
        }
        return move_to(Part::kPath);
      case Part::kAfterScheme:
        return move_to(is_slash(c) ? Part::kFirstSlash : Part::kPath);
      case Part::kFirstSlash:
        return move_to(is_slash(c) ? Part::kBeforeHost : Part::kPath);
      case Part::kBeforeHost:
        return move_to(is_slash(c) ? Part::kBeforeHost : Part::kHost);
      case Part::kHost:
        return move_to(is_slash(c) ? Part::kPath : Part::kHost);
      default:
        return;
    }
  }

  constexpr void move_to(Part part) {
    part_ = part;
    if (!word_.empty()) word_ = {};
  }

  constexpr bool operator==(const UrlReader&) const = default;

 private:
  constexpr void end_scheme() {
    scheme_ = Scheme::kOther;
    if (word_.is({"http", "https", "mailto", "sms", "tel"})) scheme_ = Scheme::kSafe;
    if (word_.is({"blob", "data", "javascript", "vbscript"})) scheme_ = Scheme::kCode;
    // After these a browser takes what comes for a host, with or without slashes.
    const bool needs_host = word_.is({"ftp", "http", "https", "ws", "wss"});
    move_to(needs_host ? Part::kBeforeHost : Part::kAfterScheme);
  }

  Part part_ = Part::kStart;
  Scheme scheme_ = Scheme::kNone;
  Name word_;
};

// What the literal has fixed of one URL so far, and hence what a hole may do there.
class UrlContext {
  using Part = UrlReader::Part;

 public:
  [[nodiscard]] constexpr bool at_start() const { return reader_.part() == Part::kStart; }

  [[nodiscard]] constexpr HtmlRefusal read(char c) {
    if (reader_.part() == Part::kQuery) return HtmlRefusal::kNone;
    note_reference(c);
    // "%2" and a value of "e" would make a dot.
    if (c == '%') is_uncertain_ = true;
    reader_.read(c);
    if (reader_.scheme() == UrlReader::Scheme::kCode) forbidden_ = HtmlRefusal::kInScriptUrl;
    if (reader_.at_host() && values_ == Values::kPart) return HtmlRefusal::kInHost;
    const bool hides = forbidden_ == HtmlRefusal::kReferenceInUrl;
    return hides && values_ != Values::kNone ? forbidden_ : HtmlRefusal::kNone;
  }

  // Why no hole of this type can go here, whatever the URL is for.
  [[nodiscard]] constexpr HtmlRefusal refusal_of(HoleType type) const {
    if (forbidden_ != HtmlRefusal::kNone) return forbidden_;
    return reader_.at_host() && type != HoleType::kTrustedUrl ? HtmlRefusal::kInHost
                                                              : HtmlRefusal::kNone;
  }

  // Whether a hole of this type would leave the host, or the file, the literal's own choice.
  [[nodiscard]] constexpr bool keeps_host(HoleType type) const {
    return type == HoleType::kTrustedUrl || !at_start();
  }
  [[nodiscard]] constexpr bool keeps_file(HoleType type) const {
    return type == HoleType::kTrustedUrl || reader_.part() == Part::kQuery ||
           (type == HoleType::kNumber && keeps_host(type));
  }

  constexpr Escape hole(HoleType type) {
    if (reader_.part() == Part::kQuery) return Escape::kQueryPart;
    if (reference_ != kNoReference) reference_ = 0;  // The value may be empty.
    if (type == HoleType::kTrustedUrl || at_start()) {
      if (values_ == Values::kNone) values_ = Values::kWhole;
      lose_track();
      return type == HoleType::kTrustedUrl ? Escape::kTrustedUrl : Escape::kWholeUrl;
    }
    values_ = Values::kPart;
    if (reader_.part() == Part::kWord) {
      lose_track();
    } else {
      reader_.move_to(Part::kPath);
    }
    return is_uncertain_ ? Escape::kUnplacedPart : Escape::kPathPart;
  }

  // What holds after a branch that ended in this context or in `other`.
  constexpr void join(const UrlContext& other) {
    if (reader_.part() != other.reader_.part() || reader_.part() == Part::kWord) lose_track();
    is_uncertain_ |= other.is_uncertain_;
    values_ = std::max(values_, other.values_);
    forbidden_ = std::max(forbidden_, other.forbidden_);
    if (reference_ != other.reference_) reference_ = 0;
  }

  constexpr bool operator==(const UrlContext&) const = default;

 private:
  enum class Values : std::uint8_t { kNone, kWhole, kPart };

  static constexpr std::string_view kAmp = "amp";
  static constexpr std::uint8_t kOtherReference = kAmp.size() + 1;
  static constexpr std::uint8_t kNoReference = kAmp.size() + 2;

  // Only the finished URL will show which part this is. Until then it is read as a first word,
  // which may yet go on into any part.
  constexpr void lose_track() {
    reader_.move_to(Part::kWord);
    is_uncertain_ = true;
  }

  // A browser decodes character references first, so one could hide a colon, slash or dot from us.
  constexpr void note_reference(char c) {
    if (c == '&') {
      reference_ = 0;
    } else if (reference_ == kNoReference) {
      return;
    } else if (ascii::is_letter(c) || ascii::is_digit(c)) {
      const bool spells_amp = reference_ < kAmp.size() && kAmp[reference_] == c;
      reference_ = spells_amp ? reference_ + 1 : kOtherReference;
    } else {
      if ((c == ';' && reference_ != kAmp.size()) || (c == '#' && reference_ == 0)) {
        forbidden_ = HtmlRefusal::kReferenceInUrl;
      }
      reference_ = kNoReference;
    }
  }

  UrlReader reader_;
  Values values_ = Values::kNone;               // The holes so far, before the query.
  HtmlRefusal forbidden_ = HtmlRefusal::kNone;  // Why there can be none.
  std::uint8_t reference_ = kNoReference;       // How much of "amp" has followed an '&'.
  bool is_uncertain_ = false;                   // reader_ may not be where the browser will be.
};

}  // namespace fanout::web::internal
