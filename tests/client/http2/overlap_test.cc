// An idempotent write is sent again only once its attempt is known to be over.

#include <gtest/gtest.h>

#include <chrono>
#include <functional>
#include <string>

#include "tests/client/http2/fixture.h"

namespace fanout::test {
namespace {

using namespace std::chrono_literals;

class OverlapTest : public ScriptedPeerTest {
 protected:
  // Whether a second attempt follows when the server ends the first with `ending(stream)`.
  bool is_retried(const Method<Text, Text>& method, const std::function<std::string(int)>& ending) {
    bool retried = false;
    const RetryPolicy retry{.codes = {Code::kUnavailable, Code::kInternal}};
    with_service({.security = Plaintext{}, .calls = {.retry = retry}}, [&] {
      PeerConnection& connection = connect();
      const auto call = service_->async(method, text("a"));
      connection.send(ending(connection.request().stream));
      sleep(1s);
      retried = !call.ready();
      if (retried) connection.echo();
      EXPECT_EQ(call.ok(), retried);
    });
    return retried;
  }
};

auto http_status(const char* status) {
  return [=](int stream) { return header_block(stream, {{":status", status}}, kEndStream); };
}

TEST_F(OverlapTest, WriteIsNotRetriedAfterAGatewayGaveUp) {
  for (const char* status : {"502", "504"}) {
    EXPECT_FALSE(is_retried(kEcho.idempotent(), http_status(status)));
    EXPECT_TRUE(is_retried(kEcho.no_side_effects(), http_status(status)));
  }
}

TEST_F(OverlapTest, WriteIsNotRetriedAfterItsStreamWasReset) {
  const auto reset = [](int stream) { return rst_stream(stream, NGHTTP2_INTERNAL_ERROR); };
  EXPECT_FALSE(is_retried(kEcho.idempotent(), reset));
  EXPECT_TRUE(is_retried(kEcho.no_side_effects(), reset));
}

TEST_F(OverlapTest, WriteIsRetriedAfterTheServerSaidThatItFailed) {
  const auto unavailable = [](int stream) {
    return trailers_only(stream, {{"grpc-status", "14"}});
  };
  EXPECT_TRUE(is_retried(kEcho.idempotent(), unavailable));
  EXPECT_TRUE(is_retried(kEcho.idempotent(), http_status("503")));
}

}  // namespace
}  // namespace fanout::test
