#include "fanout/web/json.h"

#include <gmock/gmock.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/timestamp.pb.h>
#include <gtest/gtest.h>

#include <map>

#include "fanout/loop/loop.h"
#include "fanout/proxy/promise.h"
#include "fanout/proxy/task.h"
#include "fanout/web/testing/fetch.h"
#include "profile.pb.h"
#include "tests/web/support/http.h"

namespace fanout::web {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::ElementsAre;
using testing::fetch;
using testing::Fetched;
using ::testing::HasSubstr;

Task<int> after(Duration delay, int value) {
  return async([=] {
    sleep(delay);
    if (value < 0) throw Error(absl::UnavailableError("db-7 is down"));
    return value;
  });
}

TEST(ToJson, WritesEveryKindOfValue) {
  demo::Score score;
  score.set_points(7);
  const std::map<int, std::vector<double>> map = {{1, {0.5, 1e21}}, {2, {}}};
  EXPECT_EQ(to_json({{"score", score},
                     {"\"", "</script>\n"},
                     {"none", std::optional<int>()},
                     {"map", map},
                     {"record", {{"yes", true}, {"most", UINT64_MAX}}}}),
            R"({"score":{"points":"7","rank":0},"\"":"\u003c/script\u003e\n","none":null,)"
            R"("map":{"1":[0.5,1e+21],"2":[]},"record":{"yes":true,"most":18446744073709551615}})");
  EXPECT_EQ(to_json({{"one", 1}}), R"({"one":1})");
  EXPECT_EQ(to_json(std::vector<std::string>{"a", "b"}), R"(["a","b"])");
}

TEST(SendJson, WaitsForAllSoThatAFailureIsARealStatus) {
  const test::LogLines log;
  Router router;
  router.on_error(send_json_error);
  router.get("/{last}", [](const Request& request, Page& page) {
    std::vector<Task<int>> list;
    list.push_back(after(20ms, 2));
    list.push_back(after(30ms, std::stoi(request.param("last"))));
    send_json(page, {{"a", after(10ms, 1)}, {"list", list}});
  });
  const Fetched whole = fetch(router, "/3");
  EXPECT_EQ(whole.headers.get("Content-Type"), "application/json");
  ASSERT_EQ(whole.chunks.size(), 1);
  EXPECT_EQ(whole.chunks[0].bytes, R"({"a":1,"list":[2,3]})");
  EXPECT_EQ(whole.chunks[0].time, 30ms);
  const Fetched failed = fetch(router, "/-1");
  EXPECT_EQ(failed.status, 503);
  EXPECT_EQ(failed.body(), R"({"error":{"status":503,"message":"Service Unavailable"}})");
}

TEST(StreamJson, GivesEachEntryALineAsItSettlesWhateverTheOthersDo) {
  const test::LogLines log;
  Router router({.request_timeout = 1s});
  Promise<int> never;
  router.get("/", [&](const Request&, Page& page) {
    stream_json(page, {{"hung", never.proxy()},
                       {"nested", {{"a", after(5ms, 1)}, {"b", after(30ms, 2)}}},
                       {"failed", {{"a", 1}, {"b", after(20ms, -1)}}},
                       {"quick", after(10ms, 3)},
                       {"ready", "a\nb"}});
  });
  const Fetched stream = fetch(router, "/");
  std::vector<std::string> lines;
  for (const auto& [time, bytes] : stream.chunks) {
    lines.push_back(std::to_string(time / 1ms) + ' ' + bytes.substr(0, bytes.find('\n')));
  }
  EXPECT_THAT(
      lines,
      ElementsAre(R"(0 {"name":"ready","value":"a\nb"})", R"(10 {"name":"quick","value":3})",
                  R"(20 {"name":"failed","error":{"status":503,"message":"Service Unavailable"}})",
                  R"(30 {"name":"nested","value":{"a":1,"b":2}})",
                  R"(1000 {"name":"hung","error":{"status":504,"message":"Gateway Timeout"}})"));
  EXPECT_TRUE(stream.complete);
  EXPECT_EQ(stream.headers.get("Content-Type"), "application/x-ndjson");
  EXPECT_THAT(log.lines(), ElementsAre(HasSubstr("db-7"), HasSubstr("hung")));
}

TEST(StreamJson, SendsTheQuickLineCompressedAndStopsWhenTheClientLeaves) {
  Promise<int> never;
  Promise<bool> ended;
  test::HttpServer server({.request_timeout = 1h});
  server.on_response(
      [&](const Request&, const ResponseSummary& summary) { ended.set_value(summary.complete); });
  server.get("/", [&](const Request&, Page& page) {
    stream_json(page, {{"hung", never.proxy()}, {"quick", 1}});
  });
  test::HttpClient client(server.start());
  client.get("/", "Accept-Encoding: gzip\r\n");
  EXPECT_EQ(client.read_until("\n").body, "{\"name\":\"quick\",\"value\":1}\n");
  client.close();
  const Proxy<bool> complete = ended.proxy();
  EXPECT_FALSE(*complete);
}

TEST(ReadJson, GivesTheMessageOrNamesWhatIsWrong) {
  test::HttpServer server;
  server.on_error(send_json_error);
  server.post("/", [](const Request& request, Page& page) {
    const bool lenient = !request.query("lenient").empty();
    send_json(page, read_json<demo::Score>(request, {.ignore_unknown_fields = lenient}));
  });
  const int port = server.start();
  const auto post = [&](const std::string& body, const std::string& type = "application/json",
                        const std::string& target = "/") {
    test::HttpClient client(port);
    client.send("POST " + target + " HTTP/1.1\r\nHost: x\r\nContent-Type: " + type +
                "\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body);
    const test::HttpReply reply = client.read_reply();
    return std::to_string(reply.status) + ' ' + reply.body;
  };
  const std::string good = R"(200 {"points":"0","rank":2})";
  EXPECT_EQ(post(R"({"rank": 2})", "Application/JSON; charset=utf-8"), good);
  EXPECT_EQ(post(R"({"rank": 2, "x": 1})", "application/merge-patch+json", "/?lenient=1"), good);
  EXPECT_THAT(post("{}", "text/plain"), AllOf(HasSubstr("415 "), HasSubstr("application/json")));
  EXPECT_THAT(post(R"({"rnak": 2})"), AllOf(HasSubstr("400 "), HasSubstr("rnak")));
  EXPECT_THAT(post(R"({"rank": "high"})"), AllOf(HasSubstr("400 "), HasSubstr("rank")));
  for (const std::string& malformed : {std::string(), std::string("{"), std::string("{}x"),
                                       R"({"x":)" + std::string(500'000, '[')}) {
    EXPECT_THAT(post(malformed, "application/json", "/?lenient=1"), HasSubstr("400 "));
  }
}

// The status and the body of the answer of a route that sends back the T that it has read.
template <class T>
std::string echo(const std::string& body, const std::string& type = "application/json",
                 const ReadJsonOptions& options = {}) {
  test::HttpServer server;
  server.on_error(send_json_error);
  server.post("/", [&](const Request& request, Page& page) {
    send_json(page, read_json<T>(request, options));
  });
  test::HttpClient client(server.start());
  client.send("POST / HTTP/1.1\r\nHost: x\r\nContent-Type: " + type +
              "\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body);
  const test::HttpReply reply = client.read_reply();
  return std::to_string(reply.status) + ' ' + reply.body;
}

TEST(ReadJson, TakesAnArrayOfMessagesAndATypeInAnyCase) {
  EXPECT_EQ(
      echo<std::vector<demo::Score>>(R"([{"points":9007199254740993}])", "application/x+JSON"),
      R"(200 [{"points":"9007199254740993","rank":0}])");
  EXPECT_THAT(echo<std::vector<demo::Score>>("{}"), AllOf(HasSubstr("400 "), HasSubstr("array")));
}

TEST(ReadJson, RefusesATimeThatATimestampCannotHold) {
  EXPECT_THAT(echo<google::protobuf::Timestamp>(R"("0001-01-01T00:00:00+01:00")"),
              AllOf(HasSubstr("400 "), HasSubstr("years 1 to 9999")));
}

TEST(ReadJson, GivesARepeatedKeyOneValue) {
  EXPECT_EQ(echo<google::protobuf::Struct>(R"({"role":"admin","role":"user"})"),
            R"(200 {"role":"user"})");
}

TEST(ReadJson, RefusesABodyWhoseValuesWouldTakeTooMuchMemory) {
  std::string body = "[{}";
  while (body.size() < 500'000) body += ",{}";
  body += ']';
  EXPECT_THAT(echo<google::protobuf::Value>(body),
              AllOf(HasSubstr("413 "), HasSubstr("16777216 bytes of memory")));
  EXPECT_EQ(
      echo<google::protobuf::Value>(body, "application/json", {.max_memory_bytes = 100 << 20}),
      "200 " + body);
}

}  // namespace
}  // namespace fanout::web
