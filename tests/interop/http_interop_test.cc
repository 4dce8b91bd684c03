// HttpService against servers that others wrote.

#include <google/protobuf/struct.pb.h>
#include <google/protobuf/wrappers.pb.h>
#include <gtest/gtest.h>

#include <functional>
#include <list>
#include <map>
#include <string>
#include <vector>

#include "fanout/client/bearer_token.h"
#include "fanout/client/http_service.h"
#include "tests/interop/certificates.h"
#include "tests/loop/fixture.h"
#include "tests/support/subprocess.h"

namespace fanout::test {
namespace {

using namespace std::chrono_literals;
using google::protobuf::StringValue;
using google::protobuf::Struct;

struct Case {
  std::string name;
  std::string server;
  bool tls;
  HttpVersion asked;
  std::string spoken;
};

// Starts the server on first use. Behind nginx stands Go's.
int port_of(const std::string& server, bool tls) {
  static std::list<Subprocess> processes;
  static std::map<std::pair<std::string, bool>, int> ports;
  int& port = ports[{server, tls}];
  if (port != 0) return port;
  const std::string folder = "tests/interop/servers/";
  std::vector<std::string> command = {folder + "go_http_server.bin"};
  if (server.starts_with("http")) command = {"node", folder + "js_http_server.js", server};
  if (server.starts_with("nginx")) {
    const std::string backend = "http://127.0.0.1:" + std::to_string(port_of("go", false));
    command = {"python3", folder + "nginx.py", server == "nginx2" ? "http2" : "",
               "client_max_body_size 8m; proxy_http_version 1.1;"
               "proxy_set_header X-Version $server_protocol;"
               "location = /v1/hints { return 200 '\"after hints\"'; }"  // It cannot pass them on.
               "location /v1/once/ { keepalive_timeout 0; return 200 '\"$uri\"'; }"
               "location = /v1/down { return 502; }"
               "location / { proxy_pass " +
                   backend + "; }"};
  }
  if (tls) command.push_back(certificates());
  return port = processes.emplace_back(command).read_port();
}

std::string url_of(const std::string& server, bool tls) {
  return (tls ? "https" : "http") +
         ("://127.0.0.1:" + std::to_string(port_of(server, tls)) + "/v1");
}

std::string field(const Proxy<Struct>& echo, const std::string& name) {
  return echo->fields().at(name).string_value();
}

class HttpInteropTest : public LoopTest, public testing::WithParamInterface<Case> {
 protected:
  void with_service(const std::function<void(const HttpService&)>& body) {
    const auto& setup = GetParam();
    ServiceOptions options{.security = Plaintext{.allow_credentials = true}};
    if (setup.tls) options.security = Tls{.roots_file = certificates() + "/ca.pem"};
    options.http_version = setup.asked;
    options.calls.timeout = 60s;
    options.connect_timeout = 60s;
    const HttpService service(url_of(setup.server, setup.tls), options);
    Loop().run([&] { body(service); });
  }
};

TEST_P(HttpInteropTest, MethodsHolesAndBodies) {
  with_service([](const HttpService& service) {
    const auto got = service.get<Struct>("/boxes/{}?unit={}", "a b?é", "x&y=#");
    EXPECT_EQ(field(got, "target"), "/v1/boxes/a%20b%3F%C3%A9?unit=x%26y%3D%23");
    EXPECT_EQ(field(got, "version"), GetParam().spoken);
    StringValue body;
    body.set_value(std::string(3'000'000, 'b'));
    EXPECT_EQ(field(service.post<Struct>(body, "/echo"), "body"), '"' + body.value() + '"');
    body.set_value("b");
    EXPECT_EQ(field(service.put<Struct>(body, "/echo"), "method"), "PUT");
    EXPECT_EQ(field(service.patch<Struct>(body, "/echo"), "method"), "PATCH");
    EXPECT_EQ(field(service.del<Struct>("/echo"), "method"), "DELETE");
    EXPECT_EQ(service.request({.method = "POST", .target = "/echo"}).wait().status, 200);
    const BearerToken token([] { return AccessToken{"t"}; });
    EXPECT_EQ(field(service.with({.credentials = token}).get<Struct>("/echo"), "token"),
              "Bearer t");
  });
}

TEST_P(HttpInteropTest, KindsOfReply) {
  with_service([](const HttpService& service) {
    const std::string long_text(3'000'000, 'x');
    EXPECT_TRUE(service.get<StringValue>("/long").wait().value() == long_text);
    EXPECT_TRUE(service.get<StringValue>("/gzip").wait().value() == long_text);
    EXPECT_EQ(service.get<StringValue>("/hints").wait().value(), "after hints");
    EXPECT_EQ(service.request({.target = "/empty"}).wait().status, 204);
    const HttpReply head = *service.request({.method = "HEAD", .target = "/missing"});
    EXPECT_EQ(head.status, 404);
    EXPECT_EQ(head.body, "");
    const absl::Status missing = service.get<Struct>("/missing").status();
    EXPECT_TRUE(absl::IsNotFound(missing));
    EXPECT_EQ(http_reply(missing).value().body, "\"no such thing\"");
  });
}

TEST_P(HttpInteropTest, FailuresHarmNoLaterCall) {
  with_service([](const HttpService& service) {
    const HttpService small = service.with({.max_receive_bytes = 100'000});
    EXPECT_TRUE(absl::IsResourceExhausted(small.get<StringValue>("/long").status()));
    EXPECT_TRUE(absl::IsResourceExhausted(small.get<StringValue>("/gzip").status()));
    EXPECT_FALSE(service.get<google::protobuf::Value>("/cut").ok());
    EXPECT_TRUE(
        absl::IsDeadlineExceeded(service.with({.timeout = 30ms}).get<Struct>("/hang").status()));
    EXPECT_EQ(field(service.get<Struct>("/next"), "target"), "/v1/next");
  });
}

TEST_P(HttpInteropTest, EachOfManyCallsGetsItsOwnReply) {
  with_service([](const HttpService& service) {
    std::vector<Proxy<Struct>> calls(150);
    for (int round = 0; round < 2; ++round) {
      for (std::size_t i = 0; i < calls.size(); ++i) calls[i] = service.get<Struct>("/n/{}", i);
      for (std::size_t i = 0; i < calls.size(); ++i) {
        ASSERT_EQ(field(calls[i], "target"), "/v1/n/" + std::to_string(i));
      }
    }
  });
}

constexpr HttpVersion kNegotiate = HttpVersion::kNegotiate;

INSTANTIATE_TEST_SUITE_P(
    Servers, HttpInteropTest,
    testing::Values(Case{"Go", "go", false, kNegotiate, "HTTP/1.1"},
                    Case{"GoTls", "go", true, kNegotiate, "HTTP/2.0"},
                    Case{"GoTlsHttp1", "go", true, HttpVersion::kHttp1, "HTTP/1.1"},
                    Case{"Node", "http", false, kNegotiate, "HTTP/1.1"},
                    Case{"NodeTls", "http", true, kNegotiate, "HTTP/1.1"},
                    Case{"NodeHttp2", "http2", false, HttpVersion::kHttp2, "HTTP/2.0"},
                    Case{"NodeHttp2Tls", "http2", true, kNegotiate, "HTTP/2.0"},
                    Case{"Nginx", "nginx", false, kNegotiate, "HTTP/1.1"},
                    Case{"NginxTls", "nginx", true, kNegotiate, "HTTP/1.1"},
                    Case{"NginxHttp2", "nginx2", false, HttpVersion::kHttp2, "HTTP/2.0"},
                    Case{"NginxHttp2Tls", "nginx2", true, kNegotiate, "HTTP/2.0"}),
    [](const auto& setup) { return setup.param.name; });

TEST(HttpInterop, ErrorPageOfAProxyIsNamed) {
  const HttpService service(url_of("nginx", false));
  EXPECT_TRUE(throws("HTTP status 502 with an HTML page", [&] { *service.get<Struct>("/down"); }));
}

TEST(HttpInterop, WritesSurviveAServerThatKeepsNoConnection) {
  const HttpService service(url_of("nginx", false),
                            {.calls = {.timeout = 60s}, .max_connections = 4});
  std::vector<Proxy<StringValue>> calls(100);
  for (std::size_t i = 0; i < calls.size(); ++i) {
    calls[i] = service.post<StringValue>(StringValue(), "/once/{}", i);
  }
  for (std::size_t i = 0; i < calls.size(); ++i) {
    EXPECT_EQ(calls[i]->value(), "/v1/once/" + std::to_string(i));
  }
}

TEST(HttpInterop, CertificateIsVerified) {
  for (const HttpVersion version : {kNegotiate, HttpVersion::kHttp1}) {
    ServiceOptions options;
    options.http_version = version;
    const HttpService untrusted(url_of("http", true), options);
    EXPECT_TRUE(throws("certificate is not valid", [&] { *untrusted.get<Struct>("/echo"); }));
    options.security = Tls{.roots_file = certificates() + "/ca.pem", .server_name = "other.test"};
    const HttpService misnamed(url_of("http", true), options);
    EXPECT_TRUE(throws("not valid for other.test", [&] { *misnamed.get<Struct>("/echo"); }));
  }
}

}  // namespace
}  // namespace fanout::test
