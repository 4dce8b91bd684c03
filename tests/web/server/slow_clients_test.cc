#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <deque>
#include <string>

#include "fanout/loop/loop.h"
#include "fanout/web/server.h"
#include "tests/web/support/http.h"

namespace {
std::atomic<bool> kernel_hides_its_queue = false;
}

// Stands in for the C library's, to play a kernel that has no SIOCOUTQ.
extern "C" int ioctl(int descriptor, unsigned long request, ...) noexcept {  // NOLINT
  va_list arguments;
  va_start(arguments, request);
  void* argument = va_arg(arguments, void*);
  va_end(arguments);
  if (request != TIOCOUTQ || !kernel_hides_its_queue) {
    return static_cast<int>(syscall(SYS_ioctl, descriptor, request, argument));
  }
  errno = ENOTTY;
  return -1;
}

namespace fanout::web {
namespace {

using namespace std::chrono_literals;
using test::HttpClient;
using ::testing::Contains;
using ::testing::HasSubstr;

class SlowClients : public ::testing::Test {
 protected:
  ~SlowClients() override { kernel_hides_its_queue = false; }

  int start(const ServerOptions& options) {
    server_.emplace(options);
    server_->get("/whole", [this](const Request&, Page& page) { page.body("image/png", large_); });
    server_->get("/rows", [this](const Request&, Page& page) {
      for (int i = 0; i < 100; ++i) page.body("image/png", large_.substr(0, 80'000));
    });
    return server_->start();
  }

  const std::string large_ = std::string(8'000'000, 'x');
  test::LogLines log_;
  std::optional<test::HttpServer> server_;
};

TEST_F(SlowClients, ThoseThatDoNotReadAreCutForMemoryAndOneThatReadsIsServed) {
  const int port = start({.max_unsent_bytes = 10'000'000});
  std::deque<HttpClient> idlers;
  for (int i = 0; i < 10; ++i) {
    idlers.emplace_back(port).get("/whole", "Connection: close\r\n");
    idlers.back().read_some(1);
  }
  HttpClient reader(port);
  reader.get("/whole", "Connection: close\r\n");
  EXPECT_GT(reader.read_rest().size(), large_.size());

  // The kernel takes up to half of each, so the limit has room for three at most.
  for (int i = 0; i < 6; ++i) EXPECT_LT(idlers[i].read_rest().size(), large_.size()) << i;
  EXPECT_GT(idlers.back().read_rest().size(), large_.size());
  EXPECT_THAT(log_.lines(), Contains(HasSubstr("max_unsent_bytes")));
}

TEST_F(SlowClients, OneResponseMayBeLargerThanTheLimitOnAll) {
  HttpClient client(start({.max_unsent_bytes = 1000}));
  client.get("/whole", "Connection: close\r\n");
  EXPECT_GT(client.read_rest().size(), large_.size());
}

// At this pace the kernel wakes the server less often than the timeout. A busy machine may hold the
// client up too, and then the server is right to cut it.
TEST_F(SlowClients, ASteadyReaderIsNotCutWhereTheKernelHidesItsQueue) {
  constexpr auto kTimeout = 400ms;
  kernel_hides_its_queue = true;
  HttpClient client(start({.write_timeout = kTimeout}));
  client.limit_receive_buffer(64 * 1024);
  client.get("/rows", "Connection: close\r\n");
  Duration longest_step{};
  for (int i = 0; i < 100; ++i) {
    const TimePoint before = now();
    client.read_some(15'000);
    sleep(10ms);
    longest_step = std::max(longest_step, now() - before);
  }
  const bool is_whole = client.read_rest().ends_with("\r\n0\r\n\r\n");
  if (!is_whole && longest_step > kTimeout / 8) GTEST_SKIP() << "the client was not steady";
  EXPECT_TRUE(is_whole);
}

TEST_F(SlowClients, AnIdleConnectionOutlastsThoseOfGooglesBalancers) {
  EXPECT_GT(ServerOptions().idle_timeout, 600s);
}

}  // namespace
}  // namespace fanout::web
