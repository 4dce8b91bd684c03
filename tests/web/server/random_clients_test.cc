// Clients that do things in a seeded, random order, against a server with small limits. Whatever
// they do, what ends well is right, and the server is left with all its room.

#include <gtest/gtest.h>

#include <chrono>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "fanout/loop/loop.h"
#include "tests/web/server/echo_route.h"
#include "tests/web/server/http2_client.h"
#include "tests/web/server/http2_site.h"

namespace fanout::test {
namespace {

using namespace std::chrono_literals;

class RandomClients : public Site {
 protected:
  void SetUp() override {
    make({.max_header_bytes = 2000,
          .max_body_bytes = 40'000,
          .max_requests_in_flight = 8,
          .max_connections = 4,
          .max_streams_per_connection = 20,
          .max_buffered_bytes = 30'000,
          .max_unsent_bytes = 200'000,
          .max_queue_wait = Duration::max(),
          .read_timeout = 300ms,
          .write_timeout = 300ms});
    const auto rows = [this](const Request&, Page& page) {
      page.preload("/a.css");
      for (int i = 0; i < 3; ++i) {
        yield();
        page.body("image/png", large_.substr(0, 30'000));
      }
    };
    server_->get("/rows", rows);
    server_->post("/rows", rows);
    server_->post("/echo", echo, echo_options());
    port_ = server_->start();
  }

  // The handlers of clients that have gone need a moment to end.
  void TearDown() override {
    const auto upload = [&] {
      HttpClient client(port_);
      client.post("/", large_.substr(0, 40'000));
      return client.read_reply().body;
    };
    for (int tries = 0; upload() != "40000"; ++tries, sleep(10ms)) ASSERT_LT(tries, 1000);
    server_->shutdown(1h);
    server_->join();
  }

  std::size_t below(std::size_t limit) { return random_() % limit; }
  std::string one_of(const std::vector<std::string>& all) { return all[below(all.size())]; }

  void spoil_now_and_then(std::string& bytes) {
    if (below(60) == 0) bytes[below(bytes.size())] = static_cast<char>(below(256));
  }

  std::mt19937 random_{1};
  int port_ = 0;
};

TEST_F(RandomClients, OfHttp2) {
  for (int visit = 0; visit < 150; ++visit) {
    Http2Client client(port_, below(2) == 0 ? 1 << 20 : below(20'000));
    std::set<std::int32_t> pages;
    for (std::size_t steps = below(40); steps > 0; --steps) {
      const auto id = static_cast<std::int32_t>((2 * below((client.last_id() + 3) / 2)) + 1);
      const std::size_t action = id > client.last_id() ? 0 : below(8);
      if (action <= 1) {
        const std::string path = one_of({"/rows", "/rows", "/echo", "/", "/none"});
        const bool is_get = below(2) == 0;
        client.send(client.head(is_get ? "GET" : "POST", path,
                                {{"a", std::string(below(2000), 'a')}}, is_get));
        if (path == "/rows") pages.insert(client.last_id());
      } else if (action <= 4) {
        client.send_data(id, large_.substr(0, below(20'000)), /*last=*/below(3) == 0);
      } else if (action == 5) {
        client.reset(id);
      } else if (action == 6) {
        client.widen(id, 1 + below(100'000));
      } else {
        client.send(client.head("HEAD", "/", {}, /*last=*/true));
        client.read_reply(client.last_id());
      }
    }
    for (const std::int32_t id : pages) {
      const StreamReply& reply = client.replies[id];
      const bool is_whole = reply.complete && reply.status == 200;
      ASSERT_TRUE(!is_whole || reply.body.size() == 90'000);
    }
    const std::string last =
        Http2Client::frame(static_cast<int>(below(11)), static_cast<int>(below(256)),
                           static_cast<int>(below(9)), std::string(below(10), '\1'));
    client.send(last);
  }
}

TEST_F(RandomClients, OfHttp1) {
  const std::string chunks =
      "Transfer-Encoding: chunked\r\n\r\n5000\r\n" + large_.substr(0, 0x5000) + "\r\n0\r\n\r\n";
  std::vector<std::optional<HttpClient>> clients(6);
  for (int step = 0; step < 1000; ++step) {
    std::optional<HttpClient>& client = clients[below(clients.size())];
    if (!client || below(4) == 0) client.emplace(port_);
    std::string bytes = one_of({"GET ", "HEAD ", "POST "}) +
                        one_of({"/rows", "/echo", "/", "/large"}) +
                        one_of({" HTTP/1.1", " HTTP/1.1", " HTTP/1.0"}) + "\r\nHost: x\r\n" +
                        one_of({"\r\n", "\r\n", "Content-Length: 2\r\n\r\nab", chunks});
    spoil_now_and_then(bytes);
    client->send(bytes.substr(0, below(5) == 0 ? below(bytes.size()) : bytes.size()));
  }
}

}  // namespace
}  // namespace fanout::test
