#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fanout::web::internal {

// Follows which elements a stretch of HTML has left open. It is no parser, and errs towards "open":
// an element whose end tag may be omitted stays open until one around it is closed.
class OpenElements {
 public:
  // `html` may not begin or end inside a tag.
  void read(std::string_view html);

  [[nodiscard]] bool empty() const { return names_.empty(); }

  // Whether all that was read is whole elements, inside the document's head or body.
  [[nodiscard]] bool is_fragment() const { return names_.empty() && !reaches_outside_; }

 private:
  std::vector<std::string> names_;  // The outermost first.
  bool reaches_outside_ = false;
};

}  // namespace fanout::web::internal
