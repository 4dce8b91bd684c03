#include "fanout/web/testing/fetch.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include <stdexcept>
#include <utility>

#include "fanout/base/ascii.h"
#include "fanout/loop/internal/context.h"
#include "fanout/loop/loop.h"
#include "fanout/web/url.h"

namespace fanout::web::testing {
namespace {

class RecordingSink final : public Sink {
 public:
  explicit RecordingSink(Fetched& fetched) : fetched_(fetched) {}

  void start(int status, const Headers& headers, std::optional<std::size_t> length) override {
    fetched_.status = status;
    fetched_.headers = headers;
    if (length) fetched_.headers.add("Content-Length", std::to_string(*length));
  }

  void write(std::string_view bytes, bool last) override {
    if (!bytes.empty()) fetched_.chunks.push_back({now() - began_, std::string(bytes)});
    fetched_.complete = last;
  }

  void abort() override {}
  void drain() override {}

 private:
  Fetched& fetched_;
  TimePoint began_ = now();
};

// A name or filename as browsers write it in a multipart form.
std::string in_quotes(const std::string& name) {
  return '"' + absl::StrReplaceAll(name, {{"\"", "%22"}, {"\r", "%0D"}, {"\n", "%0A"}}) + '"';
}

void add_multipart_form(Request& request, const FetchOptions& options) {
  const std::string boundary = random_token();
  const auto part = [&](const std::string& name) {
    return "--" + boundary + "\r\nContent-Disposition: form-data; name=" + in_quotes(name);
  };
  for (const auto& [name, value] : options.form) {
    request.append_body(absl::StrCat(part(name), "\r\n\r\n", value, "\r\n"));
  }
  for (const auto& [name, file] : options.files) {
    const std::string type =
        file.content_type.empty() ? "" : "\r\nContent-Type: " + file.content_type;
    request.append_body(absl::StrCat(part(name), "; filename=", in_quotes(file.filename), type,
                                     "\r\n\r\n", file.bytes, "\r\n"));
  }
  request.append_body("--" + boundary + "--\r\n");
  request.add_header("Content-Type", "multipart/form-data; boundary=" + boundary);
}

void add_url_encoded_form(Request& request, const FetchOptions::Pairs& form) {
  for (const auto& [name, value] : form) {
    request.append_body(
        absl::StrCat(request.body().empty() ? "" : "&", url_encode(name), "=", url_encode(value)));
  }
  request.add_header("Content-Type", "application/x-www-form-urlencoded");
}

}  // namespace

Request make_request(std::string_view target, const FetchOptions& options) {
  const bool has_form = !options.form.empty() || !options.files.empty();
  if (has_form && !options.json.empty()) {
    throw std::invalid_argument("a request cannot have both JSON and a form");
  }
  const std::string_view usual_method = has_form || !options.json.empty() ? "POST" : "GET";
  Request request(options.method.empty() ? usual_method : options.method, target);
  request.set_peer_address(options.peer_address);
  for (const auto& [name, value] : options.headers) request.add_header(name, value);

  std::string cookies;
  for (const auto& [name, value] : options.cookies) {
    absl::StrAppend(&cookies, cookies.empty() ? "" : "; ", name, "=", url_encode(value));
  }
  if (!cookies.empty()) request.add_header("Cookie", cookies);

  if (!options.files.empty()) {
    add_multipart_form(request, options);
  } else if (has_form) {
    add_url_encoded_form(request, options.form);
  } else if (!options.json.empty()) {
    request.add_header("Content-Type", "application/json");
    request.append_body(options.json);
  }
  return request;
}

std::string Fetched::cookie(std::string_view name) const {
  std::string value;
  for (auto [header, text] : headers) {
    if (ascii::equal_ignoring_case(header, "Set-Cookie") && ascii::take_until(text, '=') == name) {
      value = url_decode(ascii::take_until(text, ';'));
    }
  }
  return value;
}

std::string Fetched::body() const {
  std::string bytes;
  for (const Chunk& chunk : chunks) bytes += chunk.bytes;
  return bytes;
}

Fetched fetch(const Router& router, Request request) {
  const auto serve = [&] {
    Fetched fetched;
    RecordingSink sink(fetched);
    router.serve(request, sink);
    return fetched;
  };
  if (fanout::internal::this_thread().coroutine != nullptr) return serve();
  return Loop({.virtual_time = true}).run(serve);
}

}  // namespace fanout::web::testing
