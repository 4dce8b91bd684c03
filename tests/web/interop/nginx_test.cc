#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "fanout/proxy/promise.h"
#include "tests/support/subprocess.h"
#include "tests/web/support/http.h"

namespace fanout::web {
namespace {

constexpr std::string_view kUpstream = "127.0.0.1:8080";

class BehindNginx : public ::testing::Test {
 protected:
  // Starts a page that sends "shell" and waits for the gate, and nginx with `location` in front.
  int start(std::string location) {
    server_.get("/", [this](const Request&, Page& page) {
      page.html("shell");
      gate_.proxy().wait();
      page.html("rest");
    });
    location.replace(location.find(kUpstream), kUpstream.size(),
                     "127.0.0.1:" + std::to_string(server_.start()));
    const int port = test::HttpServer().port();

    const std::string folder = ::testing::TempDir() + random_token();
    std::filesystem::create_directory(folder);
    std::ofstream config(folder + "/nginx.conf");
    // `user` is ignored unless run by root, who in a sandbox cannot give folders to another user.
    config << "daemon off; master_process off; user root; pid nginx.pid; error_log stderr notice;\n"
           << "events {}\nhttp { access_log off;\n";
    for (const char* kind : {"client_body", "proxy", "fastcgi", "uwsgi", "scgi"}) {
      config << kind << "_temp_path " << kind << ";\n";
    }
    config << "server { listen 127.0.0.1:" << port << ";\n" << location << "}}\n" << std::flush;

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
  test::HttpServer server_;
  std::optional<test::Subprocess> nginx_;
};

TEST_F(BehindNginx, WithItsDefaultsTheShellArrivesWhileThePageWaits) {
  const int port = start("location / { proxy_pass http://127.0.0.1:8080; }");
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
  std::ostringstream location;
  location << std::ifstream("tests/web/interop/nginx.conf").rdbuf();
  test::HttpClient client(start(location.str()));
  client.get("/");
  client.read_until("shell");
  gate_.set_error(absl::InternalError("broken"));
  const test::HttpReply reply = client.read_reply();
  EXPECT_EQ(reply.body, "shell");
  EXPECT_FALSE(reply.complete);
}

}  // namespace
}  // namespace fanout::web
