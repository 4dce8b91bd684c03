// Files in both directions: uploads, and static files.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <filesystem>
#include <fstream>

#include "fanout/loop/loop.h"
#include "fanout/proxy/task.h"
#include "fanout/web/internal/routing/file_cache.h"
#include "fanout/web/testing/fetch.h"
#include "tests/support/subprocess.h"
#include "tests/web/support/http.h"

namespace fanout::web {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using testing::fetch;
using testing::Fetched;
using ::testing::HasSubstr;

Request multipart(const std::string& body, const std::string& parameters = "; boundary=b") {
  Request request("POST", "/");
  request.add_header("Content-Type", "Multipart/Form-Data" + parameters);
  request.append_body(body);
  return request;
}

std::string part(const std::string& parameters, const std::string& bytes) {
  return "--b\r\ncontent-disposition: form-data; " + parameters + "\r\n\r\n" + bytes + "\r\n";
}

std::string cause_of_400(const Request& request) {
  try {
    return "accepted " + request.form("a");
  } catch (const HttpError& error) {
    return error.status() == 400 ? error.what() : "another status";
  }
}

TEST(Multipart, GivesFieldsAndFilesInOrder) {
  const std::string bytes("\0\xff\r\n--bx\r\n--b--x\r\n", 18);
  const Request request =
      multipart("preamble\r\n" + part("name=n", "2") + part("name=\"a;b\"", "caf\xc3\xa9\xff") +
                    part(R"(filename="x; name=n"; name="f")", bytes) + part("name=\"n\"", "1") +
                    part("name=\"f\"; filename=\"empty\"\r\nContent-Type: text/plain", "") +
                    part(R"(name="unchosen"; filename="")", "") + "--b-- \r\nepilogue",
                "; charset=utf-8; boundary=\"b\"");
  EXPECT_THAT(request.form_all("n"), ElementsAre("2", "1"));
  EXPECT_EQ(request.form("a;b"), "café\uFFFD");
  EXPECT_EQ(request.form("f"), "");
  const std::vector<UploadedFile> files = request.file_all("f");
  ASSERT_EQ(files.size(), 2);
  EXPECT_EQ(files[0].bytes, bytes);
  EXPECT_EQ(files[0].filename, "x; name=n");
  EXPECT_EQ(files[0].content_type, "application/octet-stream");
  EXPECT_EQ(files[1].content_type, "text/plain");
  EXPECT_FALSE(request.file("unchosen"));
  EXPECT_FALSE(request.file("n"));
  EXPECT_EQ(multipart("--b--\r\n").form("a"), "");
}

TEST(Multipart, AFilenameIsOnlyText) {
  for (const auto& [sent, name] :
       std::vector<std::pair<std::string, std::string>>{{"../../a%20b", "../../a%20b"},
                                                        {"a%22b%0A", "a\"b\n"},
                                                        {R"(a\"b)", "a\"b"},
                                                        {R"(C:\a\)", R"(C:\a\)"},
                                                        {"\xff茶", "\uFFFD茶"}}) {
    const Request request = multipart(part("name=f; filename=\"" + sent + '"', "x") + "--b--");
    EXPECT_EQ(request.file("f").value_or(UploadedFile()).filename, name);
  }
}

TEST(Multipart, AMalformedFormIsA400ThatNamesTheCause) {
  const std::string good = part("name=a", "1");
  EXPECT_THAT(cause_of_400(multipart(good + "--b--", "")), HasSubstr("names no boundary"));
  EXPECT_THAT(cause_of_400(multipart("", "; boundary=" + std::string(71, 'b'))), HasSubstr("70"));
  EXPECT_THAT(cause_of_400(multipart("--c\r\n")), HasSubstr("is its boundary"));
  EXPECT_THAT(cause_of_400(multipart(good + good)), HasSubstr("closing boundary"));
  EXPECT_THAT(cause_of_400(multipart(good + "--b\r\n\r\nx\r\n--b--")), HasSubstr("Disposition"));
  EXPECT_THAT(cause_of_400(multipart(good + part("x=y", "") + "--b--")), HasSubstr("no name"));
  EXPECT_THAT(cause_of_400(multipart(part("name=\"a", "") + "--b--")), HasSubstr("has no end"));
  EXPECT_THAT(cause_of_400(multipart(part("name=a\r\nx", "") + "--b--")), HasSubstr("no colon"));
  EXPECT_THAT(cause_of_400(multipart("--b\r\nA: b\r\n--b--")), HasSubstr("blank line"));
}

// Were any of this quadratic, it would not end within the test's time.
TEST(Multipart, EveryFieldOfALargeFormCanBeReadAndSoCanACopy) {
  std::string body;
  for (int i = 0; i < 30'000; ++i) body += part("name=" + std::to_string(i), "\r\n--b\t-");
  auto request = std::make_unique<Request>(multipart(body + "--b--"));
  for (int i = 0; i < 30'000; ++i) ASSERT_EQ(request->form(std::to_string(i)), "\r\n--b\t-");
  const Request copy = *request;
  request.reset();
  EXPECT_EQ(copy.form("7"), "\r\n--b\t-");
}

class Folder : public ::testing::Test {
 protected:
  Folder() { fs::create_directories(top_); }
  ~Folder() override { fs::remove_all(top_); }

  void write(const std::string& name, const std::string& bytes) const {
    fs::create_directories((top_ / name).parent_path());
    std::ofstream(top_ / name, std::ios::binary) << bytes;
    fs::last_write_time(top_ / name, fs::file_time_type());  // As in a reproducible image.
  }

  const fs::path top_ = fs::path(::testing::TempDir()) / random_token();
};

TEST_F(Folder, CurlUploadsPastTheServersLimitToARouteThatAllowsIt) {
  std::string bytes;
  for (int i = 0; i < 2'000'000; ++i) bytes += static_cast<char>(i * 7);
  write("tea.png", bytes);
  test::HttpServer server;
  const Handler upload = [&](const Request& request, Page& page) {
    const UploadedFile file = request.file("photo").value_or(UploadedFile());
    page.body("text/plain", request.form("note") + '|' + file.filename + '|' + file.content_type +
                                (file.bytes == bytes ? "|same\n" : "|other\n"));
  };
  server.post("/large", upload, {.max_body_bytes = 8 << 20});
  server.post("/usual", upload);
  const std::string site = "http://127.0.0.1:" + std::to_string(server.start());
  const auto curl = [&](const std::string& path) {
    return test::Subprocess({"curl", "-sS", "--noproxy", "*", "-F", "note=茶", "-F",
                             "photo=@" + (top_ / "tea.png").native(), site + path})
        .read_all();
  };
  EXPECT_EQ(curl("/large"), "茶|tea.png|image/png|same\n");
  EXPECT_THAT(curl("/usual"), HasSubstr("body is over"));
}

TEST_F(Folder, TheTagFollowsTheContentAlone) {
  write("a.css", "one");
  write("copy.css", "one");
  Router router;
  router.files("/", top_, {.cache_control = "max-age=60"});
  const std::string tag(fetch(router, "/a.css").headers.get("ETag"));
  EXPECT_EQ(fetch(router, "/copy.css").headers.get("ETag"), tag);
  const auto again = [&] { return fetch(router, "/a.css", {.headers = {{"If-None-Match", tag}}}); };
  EXPECT_EQ(again().status, 304);
  EXPECT_EQ(again().headers.get("Cache-Control"), "max-age=60");
  write("a.css", "two");
  EXPECT_EQ(again().body(), "two");
  fs::remove(top_ / "a.css");
  EXPECT_EQ(again().status, 404);
}

TEST_F(Folder, AFolderWithAnIndexRedirectsUnlessTheSiteHasThatRoute) {
  write("index.html", "top");
  write("docs/index.html", "docs");
  write("bare/a.txt", "");
  Router router;
  router.files("/", top_);
  router.group("/base").files("/", top_);
  router.files("/own", top_);
  router.get("/own", [](const Request&, Page& page) { page.html("own"); });
  EXPECT_EQ(fetch(router, "//docs?a=b").status, 301);
  EXPECT_EQ(fetch(router, "//docs?a=b").headers.get("Location"), "/docs/?a=b");
  EXPECT_EQ(fetch(router, "/base").headers.get("Location"), "/base/");
  EXPECT_EQ(fetch(router, "/base/docs").headers.get("Location"), "/base/docs/");
  EXPECT_EQ(fetch(router, "/own").body(), "own");
  EXPECT_EQ(fetch(router, "/bare").status, 404);
}

TEST_F(Folder, FontsManifestsAndMediaHaveTheirTypes) {
  Router router;
  router.files("/", top_);
  for (const auto& [name, type] : std::vector<std::pair<std::string, std::string>>{
           {"a.woff", "font/woff"},
           {"a.TTF", "font/ttf"},
           {"a.mp3", "audio/mpeg"},
           {"a.webm", "video/webm"},
           {"a.webmanifest", "application/manifest+json"},
           {"a.css/css", "application/octet-stream"}}) {
    write(name, "");
    EXPECT_EQ(fetch(router, '/' + name).headers.get("Content-Type"), type);
  }
}

TEST_F(Folder, AGuardHoldsAndTextIsSentCompressedOrPlain) {
  const std::string css(100'000, 'c');
  write("a.css", css);
  write("private/x.txt", "secret");
  test::HttpServer server;
  server.use([](const Request& request, Page&, Next next) {
    if (request.path().starts_with("/static/private/")) throw HttpError(403);
    next();
  });
  server.files("/static", top_);
  server.files("/uncached", top_, {.max_cache_bytes = 1000});
  const int port = server.start();
  EXPECT_EQ(test::http_get(port, "/static/private%2Fx.txt").status, 403);
  for (const char* path : {"/static/a.css", "/uncached/a.css"}) {
    for (const std::string coding : {"gzip", ""}) {
      const auto reply = test::http_get(port, path, "Accept-Encoding: " + coding + "\r\n");
      EXPECT_EQ(reply.headers.get("Content-Encoding"), coding);
      EXPECT_THAT(std::string(reply.headers.lines()), HasSubstr("Accept-Encoding"));
      EXPECT_TRUE(reply.complete && reply.body == css) << path;
    }
  }
}

TEST_F(Folder, ADownloadMayOutlastTheRequestsDeadline) {
  constexpr auto kTimeout = std::chrono::seconds(1);
  const std::string bytes(8'000'000, 'x');  // More than the kernel's buffers take.
  write("film.bin", bytes);
  test::HttpServer server({.request_timeout = kTimeout});
  server.files("/", top_, {.max_cache_bytes = 1000});
  test::HttpClient client(server.start());
  client.limit_receive_buffer(256 * 1024);
  client.get("/film.bin", "Connection: close\r\n");
  client.read_until("x");
  sleep(kTimeout);
  const std::string rest = client.read_rest();
  EXPECT_TRUE(rest.ends_with("\r\n\r\n" + bytes));
}

TEST_F(Folder, TheLoopRunsWhileAFileIsRead) {
  write("a.txt", "a");
  Router router;
  router.files("/", top_);
  Loop().run([&] {
    const Task<Fetched> reading = async([&] { return fetch(router, "/a.txt"); });
    EXPECT_FALSE(reading.ready());
    EXPECT_EQ(reading->body(), "a");
  });
}

TEST_F(Folder, RequestsThatShareALookAtTheDiskOutliveTheFirst) {
  write("a.txt", "a");
  write("b.txt", "b");
  Router router;
  router.files("/", top_);
  Loop().run([&] {
    const auto start = [&](const char* path) {
      return async([&router, path] { return fetch(router, path).body(); });
    };
    const test::LogLines log;
    Task<std::string> first = start("/a.txt");
    const Task<std::string> second = start("/a.txt");
    const Task<std::string> other = start("/b.txt");
    const Task<std::string> joined = start("/b.txt");
    first.cancel();
    EXPECT_EQ(*second + *other + *joined, "abb");
  });
}

TEST_F(Folder, ALinkToTheFolderCanBeMovedToANewRelease) {
  write("1/a.txt", "one");
  write("2/a.txt", "two");
  fs::create_directory_symlink("1", top_ / "current");
  Router router;
  router.files("/", top_ / "current");
  EXPECT_EQ(fetch(router, "/a.txt").body(), "one");
  fs::remove(top_ / "current");
  fs::create_directory_symlink("2", top_ / "current");
  EXPECT_EQ(fetch(router, "/a.txt").body(), "two");
}

// These files are older than the test, so their stamps are reliable.
TEST(FileCache, ReadsAFileOnceAndKeepsTheMostRecentWithinItsBound) {
  internal::FileCache cache("/usr/include", 1 << 20, /*may_gzip=*/true);
  const auto first = cache.get("stdio.h");
  const std::weak_ptr<const internal::FileVersion> second = cache.get("stdlib.h");
  ASSERT_NE(first, nullptr);
  for (const auto& entry : fs::directory_iterator("/usr/include/linux")) {
    cache.get("linux/" + entry.path().filename().native());
    ASSERT_EQ(cache.get("stdio.h"), first);
  }
  EXPECT_TRUE(second.expired());
}

}  // namespace
}  // namespace fanout::web
