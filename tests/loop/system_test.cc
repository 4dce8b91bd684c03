// What a loop needs of the system: stacks, clocks, files and a clean exit.

#include <absl/base/config.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "fanout/loop/event.h"
#include "fanout/loop/file.h"
#include "fanout/loop/offload.h"
#include "fanout/loop/scope.h"
#include "fanout/proxy/promise.h"
#include "fanout/proxy/task_group.h"
#include "tests/loop/fixture.h"

namespace {

// How the system looks to this process, through the C library functions that are replaced below.
std::atomic<bool> old_kernel = false;
std::atomic<long> mappings_left = 1L << 40;
std::atomic<long> wall_clock_offset = 0;

}  // namespace

// The sanitizers call these before they are ready themselves, and have them replaced already.
#if !defined(ABSL_HAVE_ADDRESS_SANITIZER) && !defined(ABSL_HAVE_THREAD_SANITIZER)
#define SYSTEM_IS_REPLACED
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" int madvise(void* start, std::size_t bytes, int advice) noexcept {
  constexpr int kInstallGuard = 102;
  if (old_kernel && advice == kInstallGuard) return errno = EINVAL, -1;
  return static_cast<int>(syscall(SYS_madvise, start, bytes, advice));
}

extern "C" int mprotect(void* start, std::size_t bytes, int protection) noexcept {
  if ((mappings_left -= 2) < 0) return errno = ENOMEM, -1;
  return static_cast<int>(syscall(SYS_mprotect, start, bytes, protection));
}

extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  const auto result = static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE) time->tv_sec += wall_clock_offset;
  return result;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
#endif

namespace fanout::test {
namespace {

using namespace std::chrono_literals;

class System : public LoopTest {
 protected:
  System() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
  ~System() override {
    old_kernel = false;
    mappings_left = 1L << 40;
    wall_clock_offset = 0;
  }

  const std::string path_ = testing::TempDir() + "fanout-file-" + std::to_string(getpid());
};

// Touches only the far end of each frame, so it would step over a guard of one page.
// ASan would move the frames to the heap.
[[gnu::noinline, gnu::no_sanitize_address]] int use_stack(int frames) {
  std::array<volatile char, 40'000> frame;
  frame[0] = 1;
  return frames == 1 ? frame[0] : use_stack(frames - 1) + frame[0];
}

// The stack below belongs to a suspended coroutine, and is as writable as this one.
void overflow_into_a_neighbour() {
  Loop().run([] {
    const auto neighbour = async([] { yield(); });
    if (*async([] { return use_stack(8); }) == 8) _exit(0);
  });
}

TEST_F(System, StackOverflowByLargeFramesHitsAGuard) {
  EXPECT_EQ(Loop().run([] { return use_stack(5); }), 5);
  EXPECT_EQ(Loop({.stack_bytes = 1 << 20}).run([] { return use_stack(20); }), 20);
  EXPECT_DEATH(overflow_into_a_neighbour(), "");
  EXPECT_DEATH((old_kernel = true, overflow_into_a_neighbour()), "");
  // With no mappings to spare, guards are of the newer kind, if the kernel has that.
  EXPECT_DEATH((mappings_left = 0, overflow_into_a_neighbour()),
               "stack overflow|RESOURCE_EXHAUSTED");
}

TEST_F(System, StackThatCannotBeHadIsACatchableError) {
  EXPECT_TRUE(throws("RESOURCE_EXHAUSTED", [] { Loop({.stack_bytes = 1UL << 50}).run([] {}); }));
}

#ifdef SYSTEM_IS_REPLACED
TEST_F(System, MappingLimitOfOlderKernelsIsAClearErrorAndTheLoopGoesOn) {
  old_kernel = true;
  mappings_left = 200;
  run([] {
    Event gate;
    TaskGroup group;
    const std::string error = thrown_by([&] {
      while (group.size() < 1000) group.async([&] { gate.wait(); });
    });
    EXPECT_TRUE(contains(error, "vm.max_map_count"));
    EXPECT_TRUE(contains(error, "RESOURCE_EXHAUSTED"));
    EXPECT_EQ(group.size(), 99U);
    gate.set();
    group.wait();
    EXPECT_EQ(*async([] { return 1; }), 1);
  });
}

TEST_F(System, PendingProxiesNeedNoStacks) {
  run([] {
    old_kernel = true;
    mappings_left = 0;
    const Promise<int> source;
    std::vector<Proxy<int>> pending(100'000);
    for (auto& proxy : pending) proxy = source.proxy().timeout(1h);
    source.set_value(1);
    EXPECT_EQ(*pending.back(), 1);
  });
}

TEST_F(System, WallClockJumpChangesNoTimeout) {
  for (const long jump : {3600, -3600}) {
    Loop().run([&] {
      const Promise<int> never;
      const TimePoint start = now();
      const auto soon = never.proxy().timeout(20ms);
      const auto late = never.proxy().timeout(30min);
      const auto on_thread = async([] { offload([] { sleep(20ms); }); });
      yield();
      const auto before = std::chrono::system_clock::now();
      wall_clock_offset += jump;
      ASSERT_GT(std::chrono::abs(std::chrono::system_clock::now() - before), 59min);
      EXPECT_TRUE(absl::IsDeadlineExceeded(soon.status()));
      EXPECT_TRUE(on_thread.ok());
      EXPECT_GE(now() - start, 20ms);
      EXPECT_FALSE(late.ready());
    });
  }
}
#endif

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
TEST_F(System, SanitizerCatchesBadAccessesAcrossSuspensions) {
  const auto after_free = [] {
    int* volatile number = new int(1);
    delete number;
    yield();
    return *number;
  };
  const auto after_scope = [] {
    int* volatile escaped = nullptr;
    {
      int local = 1;
      escaped = &local;
      yield();
    }
    return *async([&] { return *escaped; });
  };
  EXPECT_DEATH(Loop().run(after_free), "heap-use-after-free");
  EXPECT_DEATH(Loop().run(after_scope), "stack-use-after-scope");
}
#endif

TEST_F(System, ExitUnwindsWhatTheSharedLoopStillRuns) {
  const auto leave = [] {
    static Event started;
    static const Promise<int> never;
    static const auto pending = never.proxy().timeout(1h);
    spawn([] {
      const OnExit farewell([] { (void)std::fputs("unwound", stderr); });
      started.set();
      sleep(1h);
    });
    started.wait();
    std::exit(0);
  };
  EXPECT_EXIT(leave(), testing::ExitedWithCode(0), "unwound");
}

TEST_F(System, FilesAreWrittenAppendedToAndReadBack) {
  run([&] {
    const std::string large = std::string(200'000, 'x') + '\0';
    write_file(path_, large + large);
    write_file(path_, large);
    File file = File::append(path_);
    file.write("end");
    file.sync();
    file.close();
    EXPECT_TRUE(read_file(path_) == large + "end");

    write_file(path_, "abcde");
    file = File::open(path_);
    std::array<char, 3> buffer{};
    for (const char* part : {"abc", "de", ""}) EXPECT_EQ(file.read(buffer), part);
  });
}

TEST_F(System, FileErrorsNameThePathAndTheCause) {
  run([&] {
    EXPECT_TRUE(throws(path_ + ".no': No such file or directory [NOT_FOUND]",
                       [&] { read_file(path_ + ".no"); }));
    EXPECT_TRUE(throws("Is a directory", [] { read_file(testing::TempDir()); }));
    EXPECT_TRUE(throws("holds a NUL", [&] { write_file(path_ + '\0' + ".txt", ""); }));
    write_file(path_, "kept");
    EXPECT_TRUE(throws("cannot write", [&] { File::open(path_).write("x"); }));
    Scope scope;
    scope.cancel();
    EXPECT_THROW(write_file(path_, "lost"), Cancelled);
  });
  EXPECT_EQ(read_file(path_), "kept");
}

TEST_F(System, FileThatCannotBeClosedByItsDestructorIsLogged) {
  {
    const int next_descriptor = dup(STDERR_FILENO);
    close(next_descriptor);
    const File file = File::create(path_);
    close(next_descriptor);
  }
  EXPECT_TRUE(contains(take_diagnostic().message, "cannot close '" + path_));
}

TEST_F(System, BlockedFileReadLeavesTheLoopFree) {
  const std::string pipe = path_ + ".fifo";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  run([&] {
    const auto reading = async([&] { return read_file(pipe); });
    write_file(pipe, "through");
    EXPECT_EQ(*reading, "through");
  });
}

}  // namespace
}  // namespace fanout::test
