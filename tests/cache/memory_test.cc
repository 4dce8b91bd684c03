#include <google/protobuf/wrappers.pb.h>
#include <gtest/gtest.h>

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fanout/loop/event.h"
#include "fanout/loop/scope.h"
#include "fanout/proxy/cache.h"
#include "tests/proxy/fixture.h"

namespace fanout::test {
namespace {

using namespace std::chrono_literals;

class CacheMemoryTest : public LoopTest {
 protected:
  // How many copies of `value` a cache of 10,500 bytes keeps.
  template <class Value>
  std::size_t copies_kept(const Value& value) {
    std::size_t kept = 0;
    run([&] {
      const Cache<int, Value> cache({.max_bytes = 10'500}, [&](int /*key*/) { return value; });
      for (int key = 0; key < 20; ++key) EXPECT_TRUE(cache.get(key).ok());
      kept = cache.size();
    });
    return kept;
  }
};

struct Claims {
  std::size_t bytes_used() const { return bytes; }
  std::size_t bytes;
};

TEST_F(CacheMemoryTest, CountsTheBytesOfMessagesStringsAndWhatHoldsThem) {
  const std::string text(2'400, 'x');
  google::protobuf::StringValue message;
  message.set_value(text);
  EXPECT_EQ(copies_kept(text), 4U);
  EXPECT_EQ(copies_kept(message), 4U);
  EXPECT_EQ(copies_kept(std::vector{message, message}), 2U);
  EXPECT_EQ(copies_kept(std::vector<int>(600)), 4U);
  EXPECT_EQ(copies_kept(std::map<std::string, std::optional<std::string>>{{text, text}}), 2U);
  EXPECT_EQ(copies_kept(std::make_shared<const std::string>(text)), 4U);
  EXPECT_EQ(copies_kept(Claims{1'000'000}), 1U);
}

TEST_F(CacheMemoryTest, IsBoundedInBytesByDefault) {
  run([&] {
    const Cache<int, Claims> cache({}, [](int /*key*/) { return Claims{1 << 20}; });
    for (int key = 0; key < 1000; ++key) EXPECT_TRUE(cache.get(key).ok());
    EXPECT_EQ(cache.size(), 255U);
  });
}

TEST_F(CacheMemoryTest, CountsLongKeys) {
  run([&] {
    const Cache<std::string, int> cache({.max_bytes = 10'500},
                                        [](const std::string&) { return 0; });
    for (char c = 'a'; c <= 'z'; ++c) cache.put(std::string(2'400, c), 1);
    EXPECT_EQ(cache.size(), 4U);
  });
}

TEST_F(CacheMemoryTest, AnExpiredValueIsFreedThoughNobodyCallsTheCache) {
  const auto freed = std::make_shared<Event>();
  const Cached<std::shared_ptr<OnExit>> cached(
      {.ttl = 1ms}, [freed] { return std::make_shared<OnExit>([freed] { freed->set(); }); });
  EXPECT_TRUE(cached.get().ok());
  const Scope patience({.timeout = 1min});
  EXPECT_NO_THROW(freed->wait());
}

}  // namespace
}  // namespace fanout::test
