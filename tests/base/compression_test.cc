#include "fanout/base/compression.h"

#include <gtest/gtest.h>

#include <random>
#include <string>

#include "tests/web/support/http.h"

namespace fanout::internal {
namespace {

// Markup, random bytes, runs of one byte and Chinese text, mixed.
std::string random_text(std::mt19937& random, std::size_t size) {
  std::string text;
  const unsigned kinds = 1 + random() % 4;
  while (text.size() < size) {
    const unsigned kind = random() % kinds;
    if (kind == 0) text += "<li class=\"row\">" + std::to_string(random() % 10'000) + "</li>";
    if (kind == 1) text += {'\xe4', static_cast<char>(0xb8 + random() % 4), '\x80'};
    if (kind == 2) text.append(random() % 600, static_cast<char>(random()));
    for (int i = 0; kind == 3 && i < 3000; ++i) text += static_cast<char>(random());
  }
  text.resize(size);
  return text;
}

TEST(GzipStream, ZlibDecodesAllThatWasGivenAfterEachPieceOfARandomPage) {
  for (unsigned seed = 1; seed <= 400; ++seed) {
    std::mt19937 random(seed);
    GzipStream stream(seed % 2 == 0 ? GzipStream::Text::kHtml : GzipStream::Text::kOther);
    std::string plain;
    std::string sent;
    for (unsigned left = random() % 6 + 1; left > 0; --left) {
      const std::string piece = random_text(random, random() % (1U << (random() % 19)));
      stream.compress(piece, /*last=*/left == 1, sent);
      plain += piece;
      ASSERT_TRUE(test::gunzip(sent) == plain) << seed;
    }
    ASSERT_TRUE(inflate(sent, plain.size()).value_or("corrupt") == plain) << seed;
  }
}

TEST(GzipStream, SmallPiecesReferToEachOther) {
  const std::string row = "<tr class=\"order\"><td>Assam, second flush</td><td>in stock</td></tr>";
  GzipStream stream(GzipStream::Text::kHtml);
  std::string sent;
  for (int i = 0; i < 100; ++i) stream.compress(row + std::to_string(i), /*last=*/false, sent);
  EXPECT_LT(sent.size(), 100 * row.size() / 3);
}

TEST(Inflate, ReadsEitherWrapperUnlessOneIsNamed) {
  for (const std::string& text : {std::string(), std::string(100'000, 'a')}) {
    EXPECT_EQ(inflate(gzip(text), text.size()).value(), text);
    EXPECT_EQ(inflate(deflate(text, Wrapper::kZlib), text.size()).value(), text);
    EXPECT_TRUE(absl::IsDataLoss(inflate(gzip(text), text.size(), Wrapper::kZlib).status()));
  }
  EXPECT_EQ(inflate(gzip("one ") + gzip("two"), 100).value(), "one two");
}

TEST(Inflate, ReadsDeflateWithNoWrapper) {
  for (unsigned seed = 1; seed <= 100; ++seed) {
    std::mt19937 random(seed);
    const std::string text = random_text(random, random() % (1U << (seed % 17)));
    const std::string wrapped = deflate(text, Wrapper::kZlib);
    const std::string bare = wrapped.substr(2, wrapped.size() - 6);  // Less header and checksum.
    ASSERT_TRUE(inflate(bare, text.size()).value_or("corrupt") == text) << seed;
    ASSERT_TRUE(absl::IsDataLoss(inflate(bare.substr(0, bare.size() - 1), 1 << 20).status()));
    ASSERT_TRUE(absl::IsDataLoss(inflate(bare, text.size(), Wrapper::kZlib).status()));
  }
}

TEST(Inflate, RefusesWhatIsTooLargeOrDamaged) {
  const std::string bytes = gzip(std::string(100'000, 'a'));
  EXPECT_TRUE(absl::IsResourceExhausted(inflate(bytes, 99'999).status()));
  for (const std::string& damaged : {std::string(), bytes.substr(0, bytes.size() - 1), bytes + "x",
                                     bytes.substr(0, 20) + bytes.substr(21)}) {
    EXPECT_TRUE(absl::IsDataLoss(inflate(damaged, 1 << 20).status()));
  }
}

}  // namespace
}  // namespace fanout::internal
