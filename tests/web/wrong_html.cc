#include <string>
#include <vector>

#include "fanout/web/page.h"

// html_test.cc has every reason for a refusal. These show that a refusal stops the build, in words.
void render(fanout::web::Page& page, const std::string& text) {
  page.html("<p>{}</p>", text);
#ifdef CASE_HANDLER  // error: a hole cannot go in an on* handler
  page.html("<a onclick=\"go('{}')\">", text);
#endif
#ifdef CASE_UNQUOTED  // error: unquoted attribute value: add quotes
  page.html("<a class={}>", text);
#endif
#ifdef CASE_SCRIPT_URL  // error: a URL that loads code
  page.html("<script src=\"{}\"></script>", text);
#endif
#ifdef CASE_IN_SCRIPT  // error: only {} is a hole, and not in <script> or <style>
  page.html("<script>go({})</script>", text);
#endif
#ifdef CASE_FLAG_OF_A_STRING  // error: takes a bool
  page.html("<input checked?={}>", text);
#endif
#ifdef CASE_NOT_A_LITERAL  // error: is not a constant expression
  page.html(text);
#endif
#ifdef CASE_NOT_PRINTABLE  // error: a hole takes a string, a number
  page.html("{}", std::vector<int>());
#endif
#ifdef CASE_MESSAGE  // error: a hole cannot take a whole message: pass one of its fields
  struct Reply {
    std::string SerializeAsString() const;  // NOLINT(readability-identifier-naming)
  };
  page.html("{}", Reply());
#endif
#ifdef CASE_HOLE_IN_A_FALLBACK  // error: more holes than arguments
  auto part = page.defer({.fallback = "<p>{}</p>"}, [](fanout::web::Page&) {});
#endif
}
