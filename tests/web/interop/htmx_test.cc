#include <gtest/gtest.h>

#include <fstream>
#include <sstream>
#include <string>

#include "fanout/loop/loop.h"
#include "tests/web/support/browser.h"
#include "tests/web/support/http.h"

// Deferred parts and holes under real htmx, in both of its current major versions.
namespace fanout::web {
namespace {

using namespace std::chrono_literals;

void send_htmx(const Request& request, Page& page) {
  std::ostringstream script;
  script << std::ifstream("../htmx/node_modules/" + request.param("package") + "/dist/htmx.js")
                .rdbuf();
  page.body("text/javascript", script.str());
}

void write_slowly(Page& page, const std::string& name) {
  auto part = page.defer({.placeholder = "<i>Loading</i>"}, [&](Page& part) {
    sleep(10ms);
    part.html("<b>{}</b>", name);
  });
}

TEST(Htmx, EachFragmentGetsItsOwnDeferredContent) {
  test::HttpServer server;
  server.get("/scripts/{package}", send_htmx);
  server.get("/fragments/{name}",
             [](const Request& request, Page& page) { write_slowly(page, request.param("name")); });
  server.get("/pages/{package}", [](const Request& request, Page& page) {
    page.unsafe_raw("<!doctype html><script src=/scripts/" + request.param("package") +
                    "></script>");
    page.html(R"(<body><p hx-get="/fragments/one" hx-trigger="load"></p>)"
              R"(<p hx-get="/fragments/two" hx-trigger="load"></p>)"
              R"(<p id="more" hx-get="/fragments/three">More</p><p>)");
    write_slowly(page, "own");
    page.html("</p>");
  });
  const std::string site = "http://127.0.0.1:" + std::to_string(server.start());
  test::Browser browser;
  for (const char* package : {"htmx2", "htmx.org"}) {
    browser.open(site + "/pages/" + package);
    browser.wait_until("document.querySelectorAll('b').length == 3");
    browser.click("#more");
    browser.wait_for_text("three");
    // htmx marks what it has inserted, for a moment.
    browser.wait_until("!document.querySelector('.htmx-added')");
    EXPECT_EQ(
        browser.eval(
            "[...document.querySelectorAll('p')].map(p => p.innerHTML.replace(' class=\"\"', ''))"),
        "<b>one</b>,<b>two</b>,<b>three</b>,<b>own</b>")
        << package;
  }
}

TEST(Htmx, AValueInAHoleReachesTheServerAsItWas) {
  test::HttpServer server;
  server.get("/scripts/{package}", send_htmx);
  server.get("/echo",
             [](const Request& request, Page& page) { page.html("got {}.", request.query("q")); });
  server.get("/", [](const Request&, Page& page) {
    page.html("<!doctype html><script src='/scripts/htmx2?v={}'></script><body>", "1&2");
    page.html("<p hx-get='/echo?q={}' hx-trigger='load'></p><textarea>{}</textarea>", "a&b", "\nc");
    page.html("<form action='/{}/{}/login'></form><form action='/users/{}/delete'></form>", "",
              "other.example", "..");
  });
  test::Browser browser;
  browser.open("http://127.0.0.1:" + std::to_string(server.start()) + "/");
  browser.wait_for_text("got a&b.");
  EXPECT_EQ(browser.eval("escape(document.querySelector('textarea').value)"), "%0Ac");
  EXPECT_EQ(browser.eval("[...document.forms].map(form => form.action)"),
            "about:invalid,about:invalid");
}

}  // namespace
}  // namespace fanout::web
