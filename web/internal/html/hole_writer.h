#pragma once

#include <absl/container/inlined_vector.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "fanout/web/internal/html/escape.h"
#include "fanout/web/internal/html/hole.h"

namespace fanout::web::internal {

// Writes values into their holes, for Page::html and for templates. Some URLs can be judged only
// when they are whole, so call finish() between tags, before any of `out` is taken away.
class HoleWriter {
 public:
  // Each URL that is replaced is added to `refused`, if there is one, as it stood in the HTML.
  explicit HoleWriter(std::vector<std::string>* refused = nullptr) : refused_(refused) {}

  void write(std::string& out, HtmlHole hole, std::string_view value) {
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
    HtmlHole hole;
  };

 private:
  void write_special(std::string& out, HtmlHole hole, std::string_view value);
  void write_path_part(std::string& out, HtmlHole hole, std::string_view value);
  void write_url_list(std::string& out, HtmlHole hole, std::string_view list);
  void check_urls(std::string& out);
  void refuse(std::string& out, std::size_t begin, std::size_t end);

  std::vector<std::string>* refused_;
  absl::InlinedVector<Doubt, 4> doubts_;
};

}  // namespace fanout::web::internal
