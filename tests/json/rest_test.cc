// Replies in the shapes of APIs that know nothing of Protocol Buffers. The data is made up.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <string_view>
#include <vector>

#include "fanout/json/parse.h"
#include "fanout/json/print.h"
#include "tests/json/rest.pb.h"

namespace fanout::internal {
namespace {

using google::protobuf::Message;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr JsonParseOptions kAsReply = {.ignore_unknown_fields = true};

std::string printed(const Message& message) {
  std::string text;
  print_json(text, message);
  return text;
}

// What was read, in the canonical mapping, or else the error.
template <class T>
std::string read(std::string_view text, const JsonParseOptions& options = kAsReply) {
  T message;
  const absl::Status status = parse_json(text, message, options);
  return status.ok() ? printed(message) : std::string(status.message());
}

TEST(RestReplies, GitHubsListOfIssues) {
  std::vector<rest::GitHubIssue> issues;
  ASSERT_EQ(parse_json_array(
                R"([
    {"id": 9007199254740993, "node_id": "I_kw", "state": "closed", "state_reason": "not_planned",
     "body": "Cut short \ud83d", "labels": [{"name": "tea", "description": null}], "assignee": null,
     "reactions": {"total_count": 3, "+1": 2, "-1": 1, "heart": 0},
     "created_at": "2024-02-29T23:59:59Z", "closed_at": "2024-03-01T09:00:00Z"},
    {"id": 2, "title": "\udc00", "state": "open", "state_reason": null, "body": null,
     "assignee": {"login": "kettle", "site_admin": false}, "closed_at": null}
  ])",
                [&]() -> Message& { return issues.emplace_back(); }, kAsReply),
            absl::OkStatus());
  ASSERT_EQ(issues.size(), 2);
  EXPECT_EQ(printed(issues[0]),
            R"({"id":"9007199254740993","state":"STATE_CLOSED","stateReason":"NOT_PLANNED",)"
            "\"body\":\"Cut short \uFFFD\","
            R"("reactions":{"+1":2,"-1":1,"totalCount":3},)"
            R"("createdAt":"2024-02-29T23:59:59Z","closedAt":"2024-03-01T09:00:00Z"})");
  EXPECT_EQ(printed(issues[1]), R"({"id":"2","state":"STATE_OPEN","assignee":{"login":"kettle"}})");
}

TEST(RestReplies, StripesPaymentIntent) {
  EXPECT_EQ(read<rest::StripePayment>(R"({
    "id": "pi_1", "object": "payment_intent", "amount": 1250, "canceled_at": null,
    "created": 1700000000, "currency": "eur", "customer": null, "livemode": false,
    "metadata": {"order": "17"}, "status": "requires_payment_method"})"),
            R"({"id":"pi_1","amount":"1250",)"
            R"("status":"STRIPE_PAYMENT_STATUS_REQUIRES_PAYMENT_METHOD",)"
            R"("created":"1700000000","metadata":{"order":"17"}})");

  // An expanded field is an object in place of its id, and a number could be in any unit of time.
  EXPECT_THAT(read<rest::StripePayment>(R"({"customer": {"id": "cus_1"}})"),
              StartsWith(R"(expected a string in field "customer")"));
  EXPECT_THAT(
      read<rest::StripePayment>(R"({"canceled_at": 1700000000})"),
      StartsWith(R"(expected a time such as "2030-01-31T12:00:00Z" in field "canceled_at")"));
}

TEST(RestReplies, DockersContainer) {
  EXPECT_EQ(read<rest::DockerContainer>(R"({
    "Id": "4f2a", "Args": ["-c", "exit 3"], "ExecIDs": null,
    "State": {"Status": "running", "OOMKilled": true, "Pid": 41,
              "StartedAt": "2025-03-04T05:06:07.12345678Z", "FinishedAt": "0001-01-01T00:00:00Z"},
    "NetworkSettings": {"IPAddress": "192.0.2.2",
                        "Ports": {"443/tcp": null, "80/tcp": [{"HostPort": "8080", "HostIp": ""}]}}})"),
            R"({"id":"4f2a","args":["-c","exit 3"],"state":{"status":"RUNNING","oomKilled":true,)"
            R"("startedAt":"2025-03-04T05:06:07.123456780Z","finishedAt":"0001-01-01T00:00:00Z"},)"
            R"("networkSettings":{"ipAddress":"192.0.2.2",)"
            R"("ports":{"80/tcp":[{"HostIp":"","HostPort":"8080"}]}}})");
}

TEST(SimilarNames, NeverBeatTheExactName) {
  for (const char* text : {R"({"e":"trade","E":17,"list":[1],"List":[2]})",
                           R"({"E":17,"e":"trade","List":[2],"list":[1]})",
                           R"({"E":[],"e":"trade","List":"2","list":[1]})"}) {
    EXPECT_EQ(read<rest::Lookalikes>(text), R"({"e":"trade","list":[1]})");
    EXPECT_THAT(read<rest::Lookalikes>(text, {}), HasSubstr(R"(two ways in field "e")"));
  }
  EXPECT_THAT(read<rest::Lookalikes>(R"({"E":17})"), HasSubstr(R"(in field "e" at byte 5)"));
}

TEST(SimilarNames, GiveTheirLastValue) {
  EXPECT_EQ(read<rest::Lookalikes>(R"({"List":null,"LIST":[1]})"), R"({"list":[1]})");
  EXPECT_EQ(read<rest::Lookalikes>(R"({"LIST":[1],"List":null})"), "{}");
}

TEST(SimilarNames, AreNotGuessedAt) {
  for (const char* text :
       {R"({"_id":"x"})", R"({"UserName":"x"})", R"({"grade":"a-"})", R"({"grade":"v11.0"})",
        R"({"grade":"d"})", R"({"grade":"input"})", R"({"grade":""})", R"({"":1})"}) {
    EXPECT_EQ(read<rest::Lookalikes>(text), "{}") << text;
  }
  EXPECT_EQ(read<rest::Lookalikes>(R"({"grade":"v1.10"})"), R"({"grade":"V1_10"})");
  EXPECT_EQ(read<rest::Lookalikes>(R"({"grade":"GRADE_A"})"), R"({"grade":"A"})");
}

}  // namespace
}  // namespace fanout::internal
