// Connect's and gRPC-Web's own clients in Chromium, on a page of another origin than the server's.

#include <gtest/gtest.h>

#include <fstream>
#include <iterator>
#include <string>

#include "tests/interop/certificates.h"
#include "tests/support/subprocess.h"
#include "tests/web/support/browser.h"

namespace fanout::test {
namespace {

// One test, since a browser is slow to start.
TEST(WebClients, PassTheirCasesOverHttp1AndHttp2) {
  const std::string server = "tests/rpc/interop/server";
  Subprocess site({server});
  Subprocess plaintext({server});
  Subprocess tls({server, certificates()});
  Browser browser(Scripts::kOn, {"--ignore-certificate-errors"});
  browser.open("http://127.0.0.1:" + std::to_string(site.read_port()));
  browser.wait_until_loaded();
  std::ifstream bundle("tests/rpc/interop/bundle.js");
  browser.eval("(() => {" + std::string(std::istreambuf_iterator<char>(bundle), {}) + "})()");

  for (const std::string& url : {"http://127.0.0.1:" + std::to_string(plaintext.read_port()),
                                 "https://127.0.0.1:" + std::to_string(tls.read_port())}) {
    for (const std::string name : {"connect", "connectByGet", "connectOverGrpcWeb", "grpcWeb"}) {
      EXPECT_EQ(browser.eval("cases." + name + "('" + url + "').then(() => 'ok', e => e.stack)"),
                "ok")
          << name << " at " << url;
    }
  }
}

}  // namespace
}  // namespace fanout::test
