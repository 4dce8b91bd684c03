#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <stdexcept>
#include <string>

#include "fanout/loop/event.h"
#include "tests/web/support/http.h"

namespace fanout::test {

// "/" is a whole page, and "/large" one of a megabyte. "/gated" sends "shell", waits for the gate,
// and sends "rest" or fails.
class Site : public ::testing::Test {
 protected:
  using Page = web::Page;
  using Request = web::Request;

  HttpServer& make(const web::ServerOptions& options = {}) {
    HttpServer& server = server_.emplace(options);
    server.get("/", [](const Request&, Page& page) { page.html("hello"); });
    server.post("/",
                [](const Request& request, Page& page) { page.html("{}", request.body().size()); });
    server.get("/large", [this](const Request&, Page& page) { page.body("image/png", large_); });
    const auto gated = [this](const Request& request, Page& page) {
      page.html("shell");
      try {
        gate_.wait();
      } catch (const Cancelled&) {
        cancelled_.set();
        throw;
      }
      if (request.query("fail") == "1") throw std::runtime_error("secret");
      page.html("rest");
      finished_.set();
    };
    server.get("/gated", gated);
    server.post("/gated", gated);
    return server;
  }

  const std::string large_ = std::string(1'000'000, 'x');
  LogLines log_;
  Event gate_;
  Event cancelled_;
  Event finished_;
  std::optional<HttpServer> server_;
};

}  // namespace fanout::test
