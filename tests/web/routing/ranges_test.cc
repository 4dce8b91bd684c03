// Static files: conditions, ranges, and files too large to keep.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "fanout/loop/file.h"
#include "fanout/loop/loop.h"
#include "fanout/proxy/task.h"
#include "fanout/web/internal/header_value.h"
#include "fanout/web/internal/routing/file_cache.h"
#include "fanout/web/testing/fetch.h"
#include "tests/support/subprocess.h"
#include "tests/web/support/http.h"

namespace fanout::web {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;
using testing::fetch;
using testing::Fetched;
using Pairs = testing::FetchOptions::Pairs;

class Files : public ::testing::Test {
 protected:
  Files() {
    fs::create_directories(top_);
    write_file(top_ / "a.txt", "123456789");
    server_.files("/kept", top_);
    server_.files("/disk", top_, {.max_cache_bytes = 8});
  }
  ~Files() override { fs::remove_all(top_); }

  Fetched get(const std::string& path, const Pairs& headers = {}) const {
    return fetch(server_, path, {.headers = headers});
  }

  // Its size and CRC-64/XZ, which every replica and every release must agree on.
  const std::string tag_ = R"("9-995dc9bbdf1939fa")";
  const fs::path top_ = fs::path(::testing::TempDir()) / random_token();
  test::HttpServer server_;
};

TEST_F(Files, ARangeIsSentFromMemoryOrDisk) {
  for (const char* path : {"/kept/a.txt", "/disk/a.txt"}) {
    for (const auto& [range, where, bytes] :
         std::vector<std::tuple<std::string, std::string, std::string>>{
             {"bytes=0-0", "0-0", "1"},
             {"Bytes=6-", "6-8", "789"},
             {"bytes=-2", "7-8", "89"},
             {"bytes=-99", "0-8", "123456789"},
             {"bytes=8-99999999999999999999999,", "8-8", "9"}}) {
      const Fetched part = get(path, {{"Range", range}, {"Accept-Encoding", "gzip"}});
      EXPECT_EQ(part.status, 206) << range;
      EXPECT_EQ(part.headers.get("Content-Range"), "bytes " + where + "/9");
      EXPECT_EQ(part.headers.get("Content-Length"), std::to_string(bytes.size()));
      EXPECT_EQ(part.body(), bytes);
    }
    for (const char* range : {"bytes=9-", "bytes=-0", "bytes=99999999999999999999999-"}) {
      const Fetched refused = get(path, {{"Range", range}});
      EXPECT_EQ(refused.status, 416) << range;
      EXPECT_EQ(refused.headers.get("Content-Range"), "bytes */9");
    }
    for (const char* range :
         {"bytes=2-1", "bytes=-", "bytes=1", "bytes=1-2-3", "lines=1-2", "bytes=0-1,4-5"}) {
      EXPECT_EQ(get(path, {{"Range", range}}).status, 200) << range;
    }
    const Fetched head =
        fetch(server_, path, {.method = "HEAD", .headers = {{"Range", "bytes=1-"}}});
    EXPECT_EQ(head.status, 200);
    EXPECT_EQ(head.headers.get("Content-Length"), "9");
    EXPECT_EQ(head.headers.get("Accept-Ranges"), "bytes");
  }
}

TEST_F(Files, ConditionsAreListsAndAreTriedInOrder) {
  EXPECT_EQ(get("/kept/a.txt").headers.get("ETag"), tag_);
  EXPECT_EQ(get("/disk/a.txt").headers.get("ETag"), tag_);
  const std::pair<std::string, std::string> range = {"Range", "bytes=1-"};
  const std::string other = "\"x,*,y\"";
  for (const auto& [headers, status] : std::vector<std::pair<Pairs, int>>{
           {{{"If-Match", "*"}}, 200},
           {{{"If-Match", other}, {"If-Match", other + ", " + tag_}}, 200},
           {{{"If-Match", other}}, 412},
           {{{"If-Match", "W/" + tag_}}, 412},
           {{{"If-None-Match", tag_}, {"If-Match", other}}, 412},
           {{{"If-None-Match", other}}, 200},
           {{{"If-None-Match", other}, {"If-None-Match", "W/" + tag_}}, 304},
           {{{"If-None-Match", "*"}, range}, 304},
           {{{"If-Range", tag_}, range}, 206},
           {{{"If-Range", "W/" + tag_}, range}, 200},
           {{{"If-Range", "Sat, 02 Jan 2027 08:00:00 GMT"}, range}, 200}}) {
    EXPECT_EQ(get("/kept/a.txt", headers).status, status) << ::testing::PrintToString(headers);
  }
}

TEST_F(Files, OnlyPlainBytesHaveAStrongTag) {
  write_file(top_ / "a.css", std::string(5000, 'c'));
  for (const char* path : {"/kept/a.css", "/disk/a.css"}) {
    const Fetched plain = get(path);
    const Fetched gzipped = get(path, {{"Accept-Encoding", "*"}});
    EXPECT_EQ(test::gunzip(gzipped.body()), plain.body());
    EXPECT_EQ(gzipped.headers.get("ETag"), "W/" + std::string(plain.headers.get("ETag")));
    EXPECT_EQ(plain.headers.get("Vary"), "Accept-Encoding");
  }
}

TEST_F(Files, VaryNamesTheCodingOnceAfterAMiddlewaresOwn) {
  write_file(top_ / "a.css", std::string(5000, 'c'));
  server_.use([](const Request&, Page& page, Next next) {
    page.add_header("Vary", "Origin");
    next();
  });
  EXPECT_THAT(internal::list_of(get("/disk/a.css", {{"Accept-Encoding", "gzip"}}).headers, "Vary"),
              ::testing::ElementsAre("Origin", "Accept-Encoding"));
}

TEST_F(Files, CurlResumesADownload) {
  std::string bytes;
  for (int i = 0; bytes.size() < 1'500'000; ++i) bytes += std::to_string(i);
  write_file(top_ / "film.bin", bytes);
  const std::string site = "http://127.0.0.1:" + std::to_string(server_.start());
  for (const char* path : {"/kept/film.bin", "/disk/film.bin"}) {
    write_file(top_ / "copy", bytes.substr(0, 300'001));
    EXPECT_EQ(test::Subprocess({"curl", "-sS", "--noproxy", "*", "-C", "-", "-o", top_ / "copy",
                                "-w", "%{http_code}", site + path})
                  .read_all(),
              "206");
    EXPECT_TRUE(read_file(top_ / "copy") == bytes);
  }
}

TEST_F(Files, ADownloadOutlivesItsFileButIsCutIfThatIsWrittenTo) {
  const test::LogLines log;
  const std::string bytes(16'000'000, 'x');  // More than the kernel's buffers take.
  const int port = server_.start();
  const auto download_during = [&](const std::function<void()>& change) {
    write_file(top_ / "film.bin", bytes);
    fs::last_write_time(top_ / "film.bin", fs::file_time_type::clock::now() - 1h);
    test::HttpClient client(port);
    client.limit_receive_buffer(256 * 1024);
    client.get("/disk/film.bin", "Connection: close\r\n");
    client.read_until("x");
    change();
    return client.read_rest().ends_with("\r\n\r\n" + bytes);
  };
  EXPECT_TRUE(download_during([&] { fs::rename(top_ / "a.txt", top_ / "film.bin"); }));
  EXPECT_TRUE(download_during([&] { fs::remove(top_ / "film.bin"); }));
  EXPECT_FALSE(download_during([&] { std::fstream(top_ / "film.bin") << 'y'; }));
}

constexpr std::uintmax_t kHugeBytes = std::uintmax_t{512} << 30;

void make_sparse_file(const fs::path& path, std::uintmax_t bytes) {
  write_file(path, "");
  fs::resize_file(path, bytes);
}

TEST_F(Files, AHugeFileIsSentBeforeItsTagIsKnown) {
  make_sparse_file(top_ / "huge.bin", kHugeBytes);
  const Fetched part = get("/kept/huge.bin", {{"Range", "bytes=0-2"}, {"If-None-Match", tag_}});
  EXPECT_EQ(part.headers.get("Content-Range"), "bytes 0-2/" + std::to_string(kHugeBytes));
  EXPECT_EQ(part.body(), std::string(3, '\0'));
  EXPECT_THAT(std::string(part.headers.lines()), ::testing::Not(::testing::HasSubstr("ETag")));

  const test::LogLines log;
  EXPECT_EQ(get("/kept/huge.bin", {{"If-Match", tag_}}).status, 503);
}

TEST_F(Files, ATagThatNobodyWaitsForIsFinishedInTheBackground) {
  make_sparse_file(top_ / "large.bin", 10 << 20);
  const auto patient = std::make_shared<internal::FileCache>(top_, 8, /*may_gzip=*/false, 1h);
  const auto hasty = std::make_shared<internal::FileCache>(top_, 8, /*may_gzip=*/false, 0s);
  const std::string tag = patient->get("large.bin")->tag;
  // Each of these loops ends before its work in the background, which the next must begin again.
  const auto get_once = [&] { return Loop().run([&] { return hasty->get("large.bin"); }); };
  while (!get_once()->stamp_is_reliable) std::this_thread::sleep_for(100ms);
  EXPECT_EQ(get_once()->tag, "");
  Loop().run([&] {
    while (hasty->get("large.bin")->tag.empty()) yield();
    EXPECT_EQ(hasty->get("large.bin")->tag, tag);
  });
}

TEST_F(Files, TheFirstRequestsForAHugeFileHoldUpNoOther) {
  make_sparse_file(top_ / "huge.bin", kHugeBytes);
  const auto cache = std::make_shared<internal::FileCache>(top_, 800, /*may_gzip=*/false, 1h);
  Loop().run([&] {
    std::vector<Task<bool>> huge;  // More than there are worker threads.
    for (unsigned i = 0; i < 2 * std::thread::hardware_concurrency() + 16; ++i) {
      huge.push_back(async([&] { return cache->get("huge.bin") != nullptr; }));
    }
    EXPECT_EQ(cache->get("a.txt")->bytes, "123456789");
    for (const Task<bool>& each : huge) EXPECT_FALSE(each.ready());
    fs::resize_file(top_ / "huge.bin", 0);  // Lets the reading end.
    for (const Task<bool>& each : huge) EXPECT_TRUE(*each);
  });
}

// These files are older than the test, so their stamps are reliable.
TEST(FileCache, MakesNoSecondCopyOfAFileThatIsBeingSent) {
  internal::FileCache cache("/usr/include", 1 << 20, /*may_gzip=*/false);
  const auto being_sent = cache.get("stdio.h");
  for (const auto& entry : fs::directory_iterator("/usr/include/linux")) {
    cache.get("linux/" + entry.path().filename().native());
  }
  EXPECT_EQ(cache.get("stdio.h"), being_sent);
}

}  // namespace
}  // namespace fanout::web
