#pragma once

#include <string>
#include <utility>

// Types that say "this text is ours". Never make one from what a visitor or a backend's user wrote.
namespace fanout::web {

// HTML that a hole between tags writes as it is: from a sanitiser, or a file of your own. It must
// not end inside a tag, a comment or a script.
class TrustedHtml {
 public:
  explicit TrustedHtml(std::string html) : html_(std::move(html)) {}

  [[nodiscard]] const std::string& text() const { return html_; }

 private:
  std::string html_;
};

// A URL, or a piece of one, from configuration: a base path, a CDN, a script's hashed name. It
// keeps its slashes, and may choose the scheme and host of any URL, even that of a script.
class TrustedUrl {
 public:
  explicit TrustedUrl(std::string url) : url_(std::move(url)) {}

  [[nodiscard]] const std::string& text() const { return url_; }

 private:
  std::string url_;
};

}  // namespace fanout::web
