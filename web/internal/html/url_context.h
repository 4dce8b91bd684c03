#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "fanout/base/ascii.h"
#include "fanout/web/internal/html/hole.h"
#include "fanout/web/internal/html/refusal.h"
#include "fanout/web/internal/html/url_reader.h"

// The rule for URLs. A value at the very start is a whole URL. Any later value is data within what
// has been fixed before it, and so may never choose the scheme or host, or climb the path.
namespace fanout::web::internal {

// What the literal has fixed of one URL so far, and hence what a hole may do there.
class UrlContext {
 public:
  [[nodiscard]] constexpr bool at_start() const { return reader_.part() == UrlPart::kStart; }

  [[nodiscard]] constexpr HtmlRefusal read(char c, bool is_media) {
    if (reader_.part() == UrlPart::kQuery) return HtmlRefusal::kNone;
    note_reference(c);
    // "%2" and a value of "e" would make a dot.
    if (c == '%') is_uncertain_ = true;
    const bool was_in_data_type = reader_.part() == UrlPart::kDataType;
    const bool was_at_host = reader_.at_host();
    reader_.read(c);
    note_base(c, was_at_host);
    if (reader_.scheme() == UrlReader::Scheme::kCode) forbidden_ = HtmlRefusal::kInScriptUrl;
    if (was_in_data_type && is_media && reader_.scheme() == UrlReader::Scheme::kPicture) {
      forbidden_ = HtmlRefusal::kNone;
    }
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
    return type == HoleType::kTrustedUrl || reader_.part() == UrlPart::kQuery ||
           (type == HoleType::kNumber && keeps_host(type));
  }

  // A base is a whole or trusted URL, or a host. The value right after one is a path, unless more
  // of the path follows: in "{base}/{user}/delete" it must not choose what is deleted. Media do
  // nothing but show, so there any value after a base is a path.
  [[nodiscard]] constexpr Slashes slashes_of(HoleType type, bool is_media, char next) const {
    if (type == HoleType::kPath) return Slashes::kKept;
    const bool is_path =
        is_media ? base_ != Base::kNone : base_ >= Base::kBeforeSlash && next != '/';
    return is_path ? Slashes::kKeptAfterSlash : Slashes::kEncoded;
  }

  constexpr Escape hole(HoleType type) {
    if (reader_.part() == UrlPart::kQuery) return Escape::kQueryPart;
    if (reference_ != kNoReference) reference_ = 0;  // The value may be empty.
    if (type == HoleType::kTrustedUrl || (at_start() && type != HoleType::kPath)) {
      if (values_ == Values::kNone) values_ = Values::kWhole;
      base_ = Base::kJustBefore;
      lose_track();
      return type == HoleType::kTrustedUrl ? Escape::kTrustedUrl : Escape::kWholeUrl;
    }
    values_ = Values::kPart;
    base_ = std::min(base_, Base::kEarlier);
    if (reader_.part() == UrlPart::kWord || at_start()) {
      lose_track();
    } else {
      reader_.move_to(UrlPart::kPath);
    }
    return is_uncertain_ ? Escape::kUnplacedPart : Escape::kPathPart;
  }

  // What holds after a branch that ended in this context or in `other`.
  constexpr void join(const UrlContext& other) {
    const bool is_in_word =
        reader_.part() == UrlPart::kWord || reader_.part() == UrlPart::kDataType;
    if (reader_.part() != other.reader_.part() || is_in_word) lose_track();
    base_ = std::min(base_, other.base_);
    is_uncertain_ |= other.is_uncertain_;
    values_ = std::max(values_, other.values_);
    forbidden_ = std::max(forbidden_, other.forbidden_);
    if (reference_ != other.reference_) reference_ = 0;
  }

  constexpr bool operator==(const UrlContext&) const = default;

 private:
  enum class Values : std::uint8_t { kNone, kWhole, kPart };
  enum class Base : std::uint8_t { kNone, kEarlier, kBeforeSlash, kJustBefore };

  static constexpr std::string_view kAmp = "amp";
  static constexpr std::uint8_t kOtherReference = kAmp.size() + 1;
  static constexpr std::uint8_t kNoReference = kAmp.size() + 2;

  // Only the finished URL will show which part this is. Until then it is read as a first word,
  // which may yet go on into any part.
  constexpr void lose_track() {
    reader_.move_to(UrlPart::kWord);
    is_uncertain_ = true;
  }

  constexpr void note_base(char c, bool was_at_host) {
    const bool ends_base = c == '/' && (was_at_host || base_ == Base::kJustBefore);
    base_ = ends_base ? Base::kBeforeSlash : std::min(base_, Base::kEarlier);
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
  Base base_ = Base::kNone;                     // Where the URL's base ended.
  HtmlRefusal forbidden_ = HtmlRefusal::kNone;  // Why there can be none.
  std::uint8_t reference_ = kNoReference;       // How much of "amp" has followed an '&'.
  bool is_uncertain_ = false;                   // reader_ may not be where the browser will be.
};

}  // namespace fanout::web::internal
