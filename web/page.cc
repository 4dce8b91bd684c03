#include "fanout/web/page.h"

#include <absl/strings/escaping.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <stdexcept>
#include <system_error>

#include "fanout/web/internal/html/escape.h"
#include "fanout/web/internal/page/parts.h"
#include "fanout/web/url.h"

namespace fanout::web {
namespace {

void refuse_framing_header(std::string_view name) {
  if (internal::is_one_of(name, {"Connection", "Content-Length", "Date", "Transfer-Encoding"})) {
    throw std::invalid_argument("the server sets " + std::string(name) + " itself");
  }
}

}  // namespace

void Page::status(int code) {
  if (code < 200 || code > 599) {
    throw std::invalid_argument("status " + std::to_string(code) + " is not from 200 to 599");
  }
  response_.head("status").status = code;
}

void Page::header(std::string_view name, std::string_view value) {
  refuse_framing_header(name);
  response_.head("header").headers.set(name, value);
}

void Page::add_header(std::string_view name, std::string_view value) {
  refuse_framing_header(name);
  response_.head("add_header").headers.add(name, value);
}

void Page::cookie(std::string_view name, std::string_view value, const CookieOptions& options) {
  response_.head("cookie").headers.add("Set-Cookie", internal::format_cookie(name, value, options));
}

void Page::redirect(std::string_view location, int code) {
  if (code < 300 || code > 399) throw std::invalid_argument("a redirect's status is 3xx");
  if (location.find_first_of("\r\n") != std::string_view::npos) {
    throw std::invalid_argument("a redirect's location holds CR or LF");
  }
  if (location.empty()) {
    // An empty reference means this very URL, where a GET would only be redirected again.
    const Request& request = response_.request();
    if (request.method() == "GET" || request.method() == "HEAD") {
      throw std::invalid_argument("a redirect's location is empty");
    }
    location = request.target();
  }
  std::string url;
  internal::append_url(url, location);
  internal::ResponseHead& head = response_.head("redirect");
  head.headers.set("Location", url);
  head.status = code;
}

void Page::hold() { response_.head("hold").held = true; }

void Page::in_order() { response_.head("in_order").in_order = true; }

void Page::failure_notice(Markup html) { response_.set_failure_notice(html.text().value_or("")); }

const std::string& Page::nonce() { return response_.nonce(); }

void Page::keep_pace() { response_.keep_pace(part_); }

void Page::write(std::string_view literal, const internal::Step* steps,
                 std::initializer_list<internal::HoleValue> values) {
  response_.write_html(part_,
                       [&](std::string& out) { internal::render(out, literal, steps, values); });
}

void Page::unsafe_raw(std::string_view html) {
  keep_pace();
  response_.write_html(part_, [&](std::string& out) { out += html; });
}

void Page::json_script(std::string_view id, std::string_view json) {
  keep_pace();
  response_.write_html(part_, [&](std::string& out) {
    out += R"(<script type="application/json" id=")";
    internal::append_html(out, id);
    out += "\">";
    internal::append_script_json(out, json);
    out += "</script>";
  });
}

void Page::body(std::string_view content_type, std::string_view bytes) {
  keep_pace();
  response_.write_body(part_, content_type, bytes);
}

void Page::run_part(bool deferred, const PartOptions& options,
                    absl::FunctionRef<void(Page&)> render, const Place& place) {
  internal::Parts::run(*this,
                       {.deferred = deferred,
                        .placeholder = std::string(options.placeholder.text().value_or("")),
                        .fallback = std::optional<std::string>(options.fallback.text()),
                        .timeout = options.timeout},
                       render, place);
}

std::string random_token() {
  std::array<char, 16> bytes{};
  if (getentropy(bytes.data(), bytes.size()) != 0) {
    throw std::system_error(errno, std::generic_category(), "getentropy");
  }
  return absl::WebSafeBase64Escape({bytes.data(), bytes.size()});
}

}  // namespace fanout::web
