// A client that does not read stops the page, however many parts are writing it.

#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "fanout/loop/event.h"
#include "fanout/loop/loop.h"
#include "fanout/proxy/task_group.h"
#include "fanout/web/router.h"

namespace fanout::web {
namespace {

using namespace std::chrono_literals;

// Takes nothing until it is told to read.
class StalledSink : public Sink {
 public:
  void start(int /*status*/, const Headers& /*headers*/,
             std::optional<std::size_t> /*length*/) override {}
  void write(std::string_view /*bytes*/, bool last) override { ended = last; }
  void abort() override {}
  void drain() override { reads.wait(); }

  fanout::Event reads;
  bool ended = false;
};

TEST(SlowReader, StopsPartsThatHadAlreadyBegun) {
  constexpr int kParts = 100;
  const std::string reply(100'000, 'x');
  for (const std::string kind : {"section", "section with a fallback", "defer"}) {
    int written = 0;
    Router router;
    router.get("/", [&](const Request&, Page& page) {
      TaskGroup parts;
      for (int i = 1; i <= kParts; ++i) {
        const auto row = [&, i](Page& part) {
          sleep(1ms * i);
          part.unsafe_raw(reply);
          ++written;
        };
        const PartOptions options = kind == "section" ? PartOptions() : PartOptions{.fallback = ""};
        parts.add(kind == "defer" ? page.defer(options, row) : page.section(options, row));
      }
    });
    Loop({.virtual_time = true}).run([&] {
      StalledSink sink;
      Request request;
      auto response = fanout::async([&] { router.serve(request, sink); });
      sleep(1s);
      EXPECT_LE(written, 3) << kind;
      sink.reads.set();
      response.wait();
      EXPECT_TRUE(sink.ended);
    });
    EXPECT_EQ(written, kParts) << kind;
  }
}

}  // namespace
}  // namespace fanout::web
