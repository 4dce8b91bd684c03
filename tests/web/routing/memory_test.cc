// Ten times each limit on a request, and the costliest requests within it, under a cap on memory.

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <cstddef>
#include <fstream>
#include <list>
#include <string>
#include <utility>

#include "fanout/base/compression.h"
#include "fanout/web/internal/routing/decoded_body.h"
#include "fanout/web/server.h"
#include "tests/web/support/http.h"

namespace fanout::web {
namespace {

constexpr std::size_t kMiB = 1 << 20;

// While it lives, an allocation fails if it takes the process more than `bytes` past what it had.
class MemoryCap {
 public:
  explicit MemoryCap(std::size_t bytes) {
    std::ifstream status("/proc/self/status");
    for (std::string word; status >> word && word != "VmData:";) continue;
    std::size_t kibibytes = 0;
    status >> kibibytes;
    getrlimit(RLIMIT_DATA, &before_);
    const rlimit cap{(kibibytes * 1024) + bytes, before_.rlim_max};
    EXPECT_EQ(setrlimit(RLIMIT_DATA, &cap), 0);
  }
  MemoryCap(const MemoryCap&) = delete;
  MemoryCap& operator=(const MemoryCap&) = delete;
  ~MemoryCap() { setrlimit(RLIMIT_DATA, &before_); }

 private:
  rlimit before_{};
};

std::string repeated(const std::string& piece, std::size_t bytes) {
  std::string text;
  while (text.size() + piece.size() <= bytes) text += piece;
  return text;
}

class Memory : public ::testing::Test {
 protected:
  Memory() {
    server_.post("/{path...}", [](const Request& request, Page& page) {
      page.html("{} {} {} {} {}", request.query_all("a").size(), request.cookie("b"),
                request.client_address(), request.form_all("a").size(),
                request.file_all("a").size());
    });
    port_ = server_.start();
    EXPECT_EQ(status_of("/", "", ""), 200);
  }

  [[nodiscard]] int status_of(const std::string& target, const std::string& headers,
                              const std::string& body) const {
    test::HttpClient client(port_);
    client.send("POST " + target + " HTTP/1.1\r\nHost: x\r\nContent-Length: " +
                std::to_string(body.size()) + "\r\n" + headers + "\r\n");
    if (body.size() <= ServerOptions().max_body_bytes) client.send(body);
    return client.read_reply().status;
  }

  const std::string form_ = "Content-Type: application/x-www-form-urlencoded\r\n";
  test::LogLines log_;
  test::HttpServer server_{{.trusted_proxies = {"127.0.0.1"}}};
  int port_ = 0;
};

TEST_F(Memory, MaxHeaderBytesBoundsPathQueryCookiesAndLists) {
  const MemoryCap cap(16 * kMiB);
  const std::size_t limit = ServerOptions().max_header_bytes;
  for (const auto& [size, status] : {std::pair(limit - 200, 200), std::pair(10 * limit, 431)}) {
    EXPECT_EQ(status_of(repeated("/\xff", size), "", ""), status);
    EXPECT_EQ(status_of("/?" + repeated("a&", size), "", ""), status);
    EXPECT_EQ(status_of("/", repeated("A:\r\n", size), ""), status);
    for (const std::string name : {"Cookie", "X-Forwarded-For", "Accept-Encoding"}) {
      EXPECT_EQ(status_of("/", name + ": " + repeated("a,;", size) + "\r\n", ""), status);
    }
  }
}

TEST_F(Memory, MaxBodyBytesBoundsFormsPlainOrCompressed) {
  const std::string multipart = "Content-Type: multipart/form-data; boundary=b\r\n";
  const std::string part = "--b\r\nContent-Disposition:form-data;name=a";
  const MemoryCap cap(96 * kMiB);
  const std::size_t limit = ServerOptions().max_body_bytes;
  for (const auto& [size, status] : {std::pair(limit - 5, 200), std::pair(10 * limit, 413)}) {
    const auto check = [&, status = status](const std::string& type, const std::string& body) {
      EXPECT_EQ(status_of("/", type, body), status);
      EXPECT_EQ(status_of("/", type + "Content-Encoding: gzip\r\n", fanout::internal::gzip(body)),
                status);
    };
    check(form_, repeated("a&", size));
    check(multipart, repeated(part + "\r\n\r\n\r\n", size) + "--b--");
    check(multipart, repeated(part + ";filename=a\r\n\r\n\r\n", size) + "--b--");
  }
  const std::string gigabyte = repeated(fanout::internal::gzip(std::string(kMiB, 'a')), limit);
  EXPECT_EQ(status_of("/", form_ + "Content-Encoding: gzip\r\n", gigabyte), 413);
}

TEST(InflatedBodies, AreBoundedInAllAndRecover) {
  constexpr std::size_t kLimit = internal::InflatedBody::kMaxBytesInAll;
  Request bomb("POST", "/");
  bomb.add_header("Content-Encoding", "gzip");
  bomb.append_body(fanout::internal::gzip(std::string(kMiB, 'a')));
  const MemoryCap cap(kLimit + (64 * kMiB));
  std::list<Request> in_flight(10 * kLimit / kMiB, bomb);
  std::size_t held = 0;
  for (const Request& request : in_flight) {
    try {
      held += request.decoded_body().size();
    } catch (const HttpError& error) {
      ASSERT_EQ(error.status(), 503);
    }
  }
  EXPECT_EQ(held, kLimit);
  in_flight.pop_front();
  EXPECT_EQ(bomb.decoded_body().size(), kMiB);
}

}  // namespace
}  // namespace fanout::web
