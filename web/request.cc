#include "fanout/web/request.h"

#include <algorithm>
#include <optional>
#include <stdexcept>

#include "fanout/base/ascii.h"
#include "fanout/web/http_error.h"
#include "fanout/web/url.h"

namespace fanout::web {
namespace {

std::string decode_field(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, '+', ' ');
  return url_decode(spaced);
}

// Takes fields off "a=1&b=2" up to and including the next one called `name`.
std::optional<std::string> take_field(std::string_view& fields, std::string_view name) {
  while (!fields.empty()) {
    std::string_view field = ascii::take_until(fields, '&');
    if (decode_field(ascii::take_until(field, '=')) == name) return decode_field(field);
  }
  return std::nullopt;
}

std::string first_field(std::string_view fields, std::string_view name) {
  return take_field(fields, name).value_or("");
}

std::vector<std::string> all_fields(std::string_view fields, std::string_view name) {
  std::vector<std::string> values;
  while (auto value = take_field(fields, name)) values.push_back(std::move(*value));
  return values;
}

std::string_view unquoted(std::string_view text) {
  const bool quoted = text.size() >= 2 && text.front() == '"' && text.back() == '"';
  return quoted ? text.substr(1, text.size() - 2) : text;
}

}  // namespace

void Request::reset(std::string_view method, std::string_view target) {
  method_ = method;
  target_.clear();
  // A proxy may send "http://host/path" in place of "/path".
  if (ascii::begins_with(target, "http://") || ascii::begins_with(target, "https://")) {
    target.remove_prefix(target.find("//") + 2);
    target.remove_prefix(std::min(target.find_first_of("/?"), target.size()));
    if (!target.starts_with('/')) target_ = "/";
  }
  target_ += target;
  headers_.clear();
  std::string().swap(body_);
  params_.clear();
}

std::string_view Request::path() const {
  return std::string_view(target_).substr(0, target_.find('?'));
}

const std::string& Request::param(std::string_view name) const {
  for (const auto& [key, value] : params_) {
    if (key == name) return value;
  }
  throw std::invalid_argument("the route has no parameter {" + std::string(name) + "}");
}

std::string_view Request::query_string() const {
  std::string_view rest = target_;
  ascii::take_until(rest, '?');
  return rest;
}

std::string Request::query(std::string_view name) const {
  return first_field(query_string(), name);
}

std::vector<std::string> Request::query_all(std::string_view name) const {
  return all_fields(query_string(), name);
}

std::string_view Request::form_string() const {
  if (!body_.empty() &&
      !ascii::begins_with(header("Content-Type"), "application/x-www-form-urlencoded")) {
    throw HttpError(415, "Send the form as application/x-www-form-urlencoded.");
  }
  return body_;
}

std::string Request::form(std::string_view name) const { return first_field(form_string(), name); }

std::vector<std::string> Request::form_all(std::string_view name) const {
  return all_fields(form_string(), name);
}

std::string Request::cookie(std::string_view name) const {
  for (auto [header, cookies] : headers_) {
    if (!ascii::equal_ignoring_case(header, "Cookie")) continue;
    while (!cookies.empty()) {
      std::string_view cookie = ascii::take_until(cookies, ';');
      if (ascii::trim(ascii::take_until(cookie, '=')) == name)
        return url_decode(unquoted(ascii::trim(cookie)));
    }
  }
  return "";
}

}  // namespace fanout::web
