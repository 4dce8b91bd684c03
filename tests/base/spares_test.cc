#include "fanout/base/spares.h"

#include <google/protobuf/descriptor.pb.h>
#include <gtest/gtest.h>
#include <malloc.h>

#include <string>
#include <thread>
#include <vector>

#include "fanout/client/internal/grpc/spare_messages.h"
#include "fanout/loop/loop.h"

namespace fanout::internal::spares {
namespace {

using google::protobuf::DescriptorProto;

constexpr std::size_t kMiB = std::size_t{1} << 20;

std::size_t heap_in_use() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

// Parses `count` messages at once, as a burst of calls does, and then lets go of them all.
void parse_burst(const std::string& wire, int count) {
  std::vector<OpaqueReply> replies;
  for (int i = 0; i < count; ++i) {
    replies.push_back(take_message(DescriptorProto::default_instance(), wire.size()));
    ASSERT_TRUE(
        static_cast<google::protobuf::MessageLite*>(replies.back().get())->ParseFromString(wire));
  }
}

// Two bytes on the wire for each submessage, and some fifty times that in memory.
std::string many_empty_fields(int count) {
  DescriptorProto message;
  for (int i = 0; i < count; ++i) message.add_field();
  return message.SerializeAsString();
}

TEST(SparesTest, MessagesCountAsLargeAsTheyAreInMemory) {
  const std::string wire = many_empty_fields(10'000);
  Loop().run([&] {
    const std::size_t before = heap_in_use();
    parse_burst(wire, 400);
    EXPECT_GT(heap_in_use(), before + (kMostBytes / 2));
    EXPECT_LT(heap_in_use(), before + kMostBytes);
  });
}

TEST(SparesTest, AllKindsShareOneBound) {
  Loop().run([&] {
    const std::size_t before = heap_in_use();
    std::vector<std::string> buffers;
    for (int i = 0; i < 300; ++i) buffers.push_back(take_buffer(kMiB));
    for (std::string& buffer : buffers) give_back(std::move(buffer));
    parse_burst(many_empty_fields(10'000), 20);
    EXPECT_LT(heap_in_use(), before + kMostBytes + (4 * kMiB));
  });
}

TEST(SparesTest, SmallBlocksCountWithTheirOverhead) {
  std::vector<void*> blocks(kMostBytes / 128);
  Loop().run([&] {
    const std::size_t before = heap_in_use();
    for (void*& block : blocks) block = allocate(128);
    for (void* block : blocks) release(block);
    EXPECT_GT(heap_in_use(), before + (kMostBytes / 2));
    EXPECT_LT(heap_in_use(), before + kMostBytes + kMiB);
  });
}

TEST(SparesTest, NothingIsKeptOnceRunHasReturned) {
  const std::string wire = many_empty_fields(10'000);
  Loop loop;
  const std::size_t before = heap_in_use();
  loop.run([&] {
    parse_burst(wire, 20);
    give_back(take_buffer(16 * kMiB));
    EXPECT_GT(heap_in_use(), before + (32 * kMiB));
  });
  EXPECT_LT(heap_in_use(), before + (2 * kMiB));
}

TEST(SparesTest, ALoanHasTheCapacityThatTheLastOneGrew) {
  Loop().run([] {
    std::string first;
    std::string second;
    {
      const BufferLoan loan(first);
      first.assign(30'000, 'x');
    }
    const BufferLoan loan(second);
    EXPECT_EQ(second, "");
    EXPECT_GE(second.capacity(), 30'000);
  });
}

TEST(SparesTest, AThreadWithNoLoopKeepsNothing) {
  static constexpr char kTag = 0;
  std::thread([] {
    give_back({&kTag}, std::make_unique<Object>());
    EXPECT_EQ(take<Object>({&kTag}), nullptr);
  }).join();
}

}  // namespace
}  // namespace fanout::internal::spares
