// Servers that curl can reach, played by `openssl s_server`.

#include <gtest/gtest.h>

#include <string>

#include "fanout/client/http_service.h"
#include "tests/support/subprocess.h"

namespace fanout::test {
namespace {

class OldServer : public ::testing::Test {
 protected:
  // An authority, an intermediate that it signed, and a leaf with an RSA key, as DHE needs.
  static void SetUpTestSuite() {
    const std::string issue = " && openssl req -x509 -noenc -days 2 ";
    Subprocess shell(
        {"sh", "-c",
         "tests/support/make_certificate.sh " + folder() + " && cd " + folder() + issue +
             "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=middle -CA ca.pem -CAkey ca.key"
             " -keyout middle.key -out middle.pem 2>&1" +
             issue +
             "-newkey rsa:2048 -subj /CN=leaf -CA middle.pem -CAkey middle.key -keyout leaf.key"
             " -out leaf.pem -addext subjectAltName=IP:127.0.0.1 2>&1"});
    const std::string output = shell.read_all();
    ASSERT_EQ(shell.wait(), 0) << output;
  }

  static std::string folder() { return ::testing::TempDir() + '/'; }

  static absl::Status get(const std::string& suite, const std::string& roots) {
    Subprocess server({"openssl", "s_server", "-accept", "127.0.0.1:0", "-www", "-tls1_2",
                       "-cipher", suite, "-cert", folder() + "leaf.pem", "-key",
                       folder() + "leaf.key", "-cert_chain", folder() + "middle.pem"});
    std::string line;
    while (!line.starts_with("ACCEPT ")) line = server.read_line().value();
    const HttpService service("https://" + line.substr(7),
                              {.security = Tls{.roots_file = folder() + roots}});
    return service.get<void>("/").status();
  }
};

TEST_F(OldServer, IsReachedWithOnlyACbcSuite) {
  EXPECT_EQ(get("ECDHE-RSA-AES128-SHA", "ca.pem"), absl::OkStatus());
}

TEST_F(OldServer, IsReachedWithOnlyADheSuite) {
  const std::string suite = "DHE-RSA-AES128-GCM-SHA256";
  if (Subprocess({"openssl", "ciphers", "-s"}).read_all().find(':' + suite) == std::string::npos) {
    GTEST_SKIP() << "this system's OpenSSL does not allow " << suite;
  }
  EXPECT_EQ(get(suite, "ca.pem"), absl::OkStatus());
}

TEST_F(OldServer, IsTrustedByItsIntermediateButNotByAnotherCertificate) {
  EXPECT_EQ(get("HIGH", "middle.pem"), absl::OkStatus());
  EXPECT_TRUE(absl::IsUnavailable(get("HIGH", "server.pem")));
}

}  // namespace
}  // namespace fanout::test
