#include "fanout/loop/metadata.h"

#include <gtest/gtest.h>

#include <string>
#include <vector>

namespace fanout::test {
namespace {

TEST(MetadataTest, ValuesOfATemporaryOutliveIt) {
  const auto make = [](char letter) { return Metadata{{"key", std::string(100, letter)}}; };
  const auto first = make('a').get("key");
  const auto all = make('b').get_all("key");
  const Metadata reusing_the_memory = make('c');
  EXPECT_EQ(first, std::string(100, 'a'));
  EXPECT_EQ(all.at(0), std::string(100, 'b'));
  EXPECT_FALSE(make('d').get("other"));
}

}  // namespace
}  // namespace fanout::test
