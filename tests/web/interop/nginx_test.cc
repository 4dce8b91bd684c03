#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "fanout/loop/metrics.h"
#include "fanout/proxy/promise.h"
#include "fanout/web/coroutines_page.h"
#include "tests/support/subprocess.h"
#include "tests/web/support/http.h"

namespace fanout::web {
namespace {

constexpr std::string_view kUpstream = "127.0.0.1:8080";
constexpr std::string_view kListen = "listen 80;";

std::string documented_settings() {
  std::ostringstream text;
  text << std::ifstream("tests/web/interop/nginx.conf").rdbuf();
  return text.str();
}

class BehindNginx : public ::testing::Test {
 protected:
  // Starts a page that sends "shell" and waits for the gate, and nginx with `settings` in front.
  int start(std::string settings) {
    server_.get("/", [this](const Request&, Page& page) {
      page.html("shell");
      gate_.proxy().wait();
      page.html("rest");
    });
    settings.replace(settings.find(kUpstream), kUpstream.size(),
                     "127.0.0.1:" + std::to_string(server_.start()));
    const int port = test::HttpServer().port();
    settings.replace(settings.find(kListen), kListen.size(),
                     "listen 127.0.0.1:" + std::to_string(port) + ";");

    const std::string folder = ::testing::TempDir() + random_token();
    std::filesystem::create_directory(folder);
    std::ofstream config(folder + "/nginx.conf");
    // `user` is ignored unless run by root, who in a sandbox cannot give folders to another user.
    config << "daemon off; master_process off; user root; pid nginx.pid; error_log stderr notice;\n"
           << "events {}\nhttp { access_log off;\n";
    for (const char* kind : {"client_body", "proxy", "fastcgi", "uwsgi", "scgi"}) {
      config << kind << "_temp_path " << kind << ";\n";
    }
    config << settings << "}\n" << std::flush;

    nginx_.emplace(std::vector<std::string>{
        "sh", "-c", "PATH=$PATH:/usr/sbin exec nginx -e stderr -p \"$0\" -c nginx.conf 2>&1",
        folder});
    // It logs this once it listens.
    while (nginx_->read_line().value().find("RLIMIT_NOFILE") == std::string::npos) {
    }
    return port;
  }

  test::LogLines log_;
  Promise<void> gate_;
  test::HttpServer server_{{.trusted_proxies = {"127.0.0.1"}}};
  std::optional<test::Subprocess> nginx_;
};

TEST_F(BehindNginx, WithItsDefaultsTheShellArrivesWhileThePageWaits) {
  const int port = start("server { listen 80; location / { proxy_pass http://127.0.0.1:8080; } }");
  test::HttpClient plain(port);
  test::HttpClient browser(port);
  plain.get("/");
  browser.get("/", "Accept-Encoding: gzip, deflate, br\r\n");
  EXPECT_TRUE(plain.read_until("shell").headers.get("Server").starts_with("nginx"));
  EXPECT_EQ(browser.read_until("shell").headers.get("Content-Encoding"), "gzip");
  gate_.set_value();
  EXPECT_EQ(plain.read_reply().body, "shellrest");
  EXPECT_EQ(browser.read_reply().body, "shellrest");
}

TEST_F(BehindNginx, WithTheDocumentedSettingsACutPageLooksCut) {
  test::HttpClient client(start(documented_settings()));
  client.get("/");
  client.read_until("shell");
  gate_.set_error(absl::InternalError("broken"));
  const test::HttpReply reply = client.read_reply();
  EXPECT_TRUE(reply.body.starts_with("shell"));
  EXPECT_NE(reply.body.find("this page is incomplete"), std::string::npos);
  EXPECT_FALSE(reply.complete);
}

TEST_F(BehindNginx, TheDocumentedSettingsPoolConnectionsForwardAddressesAndHideDebugPages) {
  server_.get("/address", [](const Request& request, Page& page) {
    page.body("text/plain", request.client_address());
  });
  serve_coroutines(server_);
  const int port = start(documented_settings());
  // The test is at a trusted address too, so it stands for a proxy in front of nginx.
  for (int i = 0; i < 5; ++i) {
    EXPECT_EQ(test::http_get(port, "/address", "X-Forwarded-For: 192.0.2.7\r\n").body, "192.0.2.7");
  }
  for (const char* path : {"/debug/coroutines", "/%64ebug//coroutines", "/a/../debug/coroutines"}) {
    EXPECT_EQ(test::http_get(port, path).status, 404) << path;
  }
  EXPECT_NE(metrics_text().find("\nfanout_http_connections 1\n"), std::string::npos);
}

}  // namespace
}  // namespace fanout::web
