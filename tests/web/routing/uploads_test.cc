// Uploads from real clients, each of which has its own way to write an awkward name.

#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <vector>

#include "fanout/base/json_text.h"
#include "fanout/loop/file.h"
#include "tests/support/subprocess.h"
#include "tests/web/support/browser.h"
#include "tests/web/support/http.h"

namespace fanout::web {
namespace {

namespace fs = std::filesystem;

class Uploads : public ::testing::Test {
 protected:
  Uploads() {
    fs::create_directories(folder_);
    server_.post("/", [](const Request& request, Page& page) {
      const UploadedFile file = request.file("file").value_or(UploadedFile());
      page.body("text/plain", request.form("note") + '|' + file.filename + '|' + file.bytes);
    });
    server_.get("/", [](const Request& request, Page& page) {
      page.html(R"(<form method="post" enctype="multipart/form-data" accept-charset="{}">)"
                R"(<input name="note"><input type="file" name="file">)"
                R"(<input type="hidden" name="_charset_"><button>Send</button></form>)",
                request.query("charset"));
    });
    url_ = "http://127.0.0.1:" + std::to_string(server_.start()) + '/';
  }
  ~Uploads() override { fs::remove_all(folder_); }

  static std::string answer_for(const std::string& name) { return "café|" + name + "|bytes"; }

  [[nodiscard]] std::string file_called(const std::string& name) const {
    write_file(folder_ / name, "bytes");
    return folder_ / name;
  }

  const std::vector<std::string> names_ = {"茶 1.txt", R"(a"b.txt)",   R"(a\"b.txt)", R"(a";b.txt)",
                                           R"(a\b\)",  "100%25 +.txt", "'a'=b.txt"};
  const fs::path folder_ = fs::path(::testing::TempDir()) / random_token();
  test::HttpServer server_;
  std::string url_;
};

TEST_F(Uploads, FromCurl) {
  for (const std::string& name : names_) {
    std::string field = "file=@";  // curl reads a quoted path as JSON would.
    fanout::internal::append_json_string(field, file_called(name));
    EXPECT_EQ(
        test::Subprocess({"curl", "-sS", "--noproxy", "*", "-F",
                          "note=caf\xe9;type=text/plain;charset=iso-8859-1", "-F", field, url_})
            .read_all(),
        answer_for(name));
  }
}

TEST_F(Uploads, FromGoPlainAndGzipped) {
  for (const std::string& name : names_) {
    EXPECT_EQ(test::Subprocess({"tests/web/routing/go_upload.bin", url_, name}).read_all(),
              answer_for(name) + answer_for(name));
  }
}

TEST_F(Uploads, FromNode) {
  std::vector<std::string> command = {"node", "-e", R"(
    const [url, ...names] = process.argv.slice(1);
    (async () => {
      for (const name of names) {
        const body = new FormData();
        body.append("note", "café");
        body.append("file", new Blob(["bytes"]), name);
        console.log(await (await fetch(url, {method: "POST", body})).text());
      }
    })();)",
                                      url_};
  command.insert(command.end(), names_.begin(), names_.end());
  test::Subprocess node(command);
  for (const std::string& name : names_) EXPECT_EQ(node.read_line(), answer_for(name));
}

TEST_F(Uploads, FromChromiumInEitherCharset) {
  test::Browser browser;
  const auto check = [&](const std::string& charset, const std::string& name) {
    browser.open(url_ + "?charset=" + charset);
    browser.type("[name=note]", "café");
    browser.upload("[name=file]", file_called(name));
    browser.click("button");
    browser.wait_for_text("|bytes");
    EXPECT_EQ(browser.text(), answer_for(name));
  };
  check("utf-8", R"(茶 a\";b\)");
  check("iso-8859-1", "€ é.txt");
}

}  // namespace
}  // namespace fanout::web
