#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "fanout/web/headers.h"

namespace fanout::web {

// An HTTP request, read whole. It owns its bytes: the views it gives live as long as it does.
// Decoded values are valid UTF-8, and a value that is missing reads as empty.
class Request {
 public:
  // `target` is as in the request line: "/search?q=tea".
  explicit Request(std::string_view method = "GET", std::string_view target = "/") {
    reset(method, target);
  }

  [[nodiscard]] const std::string& method() const { return method_; }
  [[nodiscard]] const std::string& target() const { return target_; }
  // The target up to its "?", not decoded.
  [[nodiscard]] std::string_view path() const;

  // What {name} of the route matched, decoded. Throws std::invalid_argument if there is no {name}.
  [[nodiscard]] const std::string& param(std::string_view name) const;

  [[nodiscard]] std::string query(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> query_all(std::string_view name) const;

  // The fields of a URL-encoded form. For a body of another type these throw HttpError(415).
  [[nodiscard]] std::string form(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> form_all(std::string_view name) const;

  [[nodiscard]] std::string cookie(std::string_view name) const;
  [[nodiscard]] std::string_view header(std::string_view name) const { return headers_.get(name); }
  [[nodiscard]] const Headers& headers() const { return headers_; }
  [[nodiscard]] const std::string& body() const { return body_; }

  // For hosts and tests, which fill a request in. reset() empties it but keeps its small buffers.
  void reset(std::string_view method, std::string_view target);
  void add_header(std::string_view name, std::string_view value) { headers_.add(name, value); }
  void append_body(std::string_view bytes) { body_ += bytes; }
  void add_param(std::string_view name, std::string value) {
    params_.emplace_back(name, std::move(value));
  }

 private:
  [[nodiscard]] std::string_view query_string() const;
  [[nodiscard]] std::string_view form_string() const;

  std::string method_;
  std::string target_;
  Headers headers_;
  std::string body_;
  std::vector<std::pair<std::string, std::string>> params_;
};

}  // namespace fanout::web
