#pragma once

#include <absl/container/inlined_vector.h>

#include <cstddef>
#include <string>
#include <string_view>

#include "fanout/web/internal/html/escape.h"
#include "fanout/web/internal/html/hole.h"

namespace fanout::web::internal {

// Writes values into their holes, for Page::html and for templates. Some URLs can be judged only
// when they are whole, so call finish() between tags, before any of `out` is taken away.
class HoleWriter {
 public:
  void write(std::string& out, Hole hole, std::string_view value) {
    if (hole.escape == Escape::kText) {
      append_html(out, value);
    } else if (hole.escape == Escape::kVerbatim) {
      out += value;
    } else {
      write_special(out, hole, value);
    }
  }

  // Replaces each URL that values have led astray by one that goes nowhere.
  void finish(std::string& out) {
    if (!doubts_.empty()) check_urls(out);
  }

  // For when what was written has been taken back.
  void forget() { doubts_.clear(); }

  // Where a value begins that makes its URL worth checking.
  struct Doubt {
    std::size_t offset;
    Hole hole;
  };

 private:
  void write_special(std::string& out, Hole hole, std::string_view value);
  void check_urls(std::string& out);

  absl::InlinedVector<Doubt, 4> doubts_;
};

}  // namespace fanout::web::internal
