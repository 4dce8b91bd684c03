// Targets as people type them. Nothing here connects.

#include "fanout/client/internal/wire/target.h"

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "fanout/client/internal/grpc/backend.h"
#include "tests/loop/fixture.h"

namespace fanout::test {
namespace {

using internal::http2_backend;
using internal::parse_target;
using Rows = std::vector<std::pair<std::string, std::string>>;

// "AUTHORITY = ADDRESS..." or, for a name to look up, "AUTHORITY ? HOST PORT".
std::string meaning_of(const std::string& text) {
  const auto target = parse_target(text);
  if (!target.ok()) return target.status().ToString();
  if (target->addresses.empty())
    return target->authority + " ? " + target->host + " " + std::to_string(target->port);
  std::string meaning = target->authority + " =";
  for (const auto& address : target->addresses) meaning += " " + address.name;
  return meaning;
}

void expect_meanings(const Rows& rows) {
  for (const auto& [text, meaning] : rows) EXPECT_EQ(meaning_of(text), meaning) << text;
}

TEST(TargetTest, NameMayBeTypedInManyWays) {
  for (const char* text : {"a.test:50", "A.Test:50", " a.test:50\n", "a.test: 50", "a.test :50",
                           "a.test:50/", "dns:a.test:50", "dns:///a.test:50", "DNS:/// a.test:50",
                           "http://a.test:50", "HTTPS://a.test:50/"}) {
    EXPECT_EQ(meaning_of(text), "a.test:50 ? a.test 50") << text;
  }
  expect_meanings({{"dns:50", "dns:50 ? dns 50"},
                   {"my_db-1:50", "my_db-1:50 ? my_db-1 50"},
                   {"a.test.:50", "a.test.:50 ? a.test. 50"}});
}

TEST(TargetTest, DefaultPortStaysOutOfTheAuthority) {
  expect_meanings({{"a.test", "a.test ? a.test 443"},
                   {"dns:///a.test", "a.test ? a.test 443"},
                   {"https://a.test/", "a.test ? a.test 443"},
                   {"http://a.test", "a.test ? a.test 80"},
                   {"a.test:443", "a.test:443 ? a.test 443"}});
}

TEST(TargetTest, AddressesNeedNoLookup) {
  expect_meanings({
      {"192.0.2.1:50", "192.0.2.1:50 = 192.0.2.1:50"},
      {"ipv4:192.0.2.1", "192.0.2.1 = 192.0.2.1:443"},
      {"ipv4:192.0.2.1:50,192.0.2.2", "192.0.2.1:50 = 192.0.2.1:50 192.0.2.2:443"},
      {"IPv4:///192.0.2.1:50 , 192.0.2.2:51,", "192.0.2.1:50 = 192.0.2.1:50 192.0.2.2:51"},
      {"192.0.2.1:50, 192.0.2.2:51", "192.0.2.1:50 = 192.0.2.1:50 192.0.2.2:51"},
      {"[::1]:50", "[::1]:50 = [::1]:50"},
      {"[::1]", "[::1] = [::1]:443"},
      {"2001:DB8::1", "[2001:db8::1] = [2001:db8::1]:443"},
      {"http://[::1]:50/", "[::1]:50 = [::1]:50"},
      {"ipv6:[::1]:50,[2001:db8::2]:51", "[::1]:50 = [::1]:50 [2001:db8::2]:51"},
  });
}

TEST(TargetTest, SocketNamesKeepTheirCase) {
  expect_meanings({
      {"unix:/Run/a.sock", "localhost = unix:/Run/a.sock"},
      {"UNIX:///Run/a.sock ", "localhost = unix:/Run/a.sock"},
      {"unix: a,b.sock", "localhost = unix:a,b.sock"},
      {"unix-abstract:Name", "localhost = unix-abstract:Name"},
  });
}

TEST(TargetTest, MistakeIsRefusedWithItsCause) {
  for (const auto& [text, cause] : Rows{{"", "no host"},
                                        {":50", "no host"},
                                        {"dns:///", "no host"},
                                        {"a.test:", "not a port"},
                                        {"a.test:0", "not a port"},
                                        {"a.test:65536", "not a port"},
                                        {"a.test:http", "not a port"},
                                        {"a b:50", "neither a host"},
                                        {"a\r\nb:50", "neither a host"},
                                        {"[::1:50", "neither a host"},
                                        {"fe80::1%lo:\xf9", "neither a host"},
                                        {"user@a.test", "neither a host"},
                                        {"50051", "four numbers"},
                                        {"192.0.2:50", "four numbers"},
                                        {"192.0.2.010:50", "leading zeros"},
                                        {"192.0.2.256:50", "to 255"},
                                        {"ipv4:", "no address"},
                                        {"ipv4:a.test:50", "not an IP"},
                                        {"a.test:50,b.test:50", "not an IP"},
                                        {"https://a.test/pkg.Service", "no path"},
                                        {"xds:///a", "grpc_service"},
                                        {"dns://192.0.2.53/a.test", "known schemes"},
                                        {"unix:", "1 to 107"},
                                        {"unix:" + std::string(108, 'x'), "1 to 107"},
                                        {std::string("unix:a\0b", 8), "zero byte"}}) {
    const absl::Status status = parse_target(text).status();
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << text;
    EXPECT_TRUE(contains(std::string(status.message()), cause));
  }
}

TEST(TargetTest, OnlyAnHttpUrlOrTheOptionTurnsTlsOff) {
  EXPECT_FALSE(http2_backend("a.test:80", {}).plaintext);
  EXPECT_FALSE(http2_backend("https://a.test", {}).plaintext);
  EXPECT_TRUE(http2_backend("http://a.test", {}).plaintext);
  EXPECT_TRUE(http2_backend("a.test", {.security = Plaintext{}}).plaintext);
  EXPECT_TRUE(
      throws("disagree", [] { http2_backend("https://a.test", {.security = Plaintext{}}); }));
  EXPECT_TRUE(throws(
      "disagree", [] { http2_backend("http://a.test", {.security = Tls{.server_name = "b"}}); }));
}

TEST(TargetTest, ResolverTakesAnyNameIfTlsHasOneToVerify) {
  struct Nobody : Resolver {
    std::vector<std::string> resolve(const std::string& /*name*/) override { return {}; }
  };
  const auto resolver = std::make_shared<Nobody>();
  EXPECT_EQ(http2_backend("consul://dc/mail", {.resolver = resolver}).target.host, "mail");
  const std::string odd = "consul://dc/mail?tag=new";
  EXPECT_EQ(http2_backend(odd, {.security = Plaintext{}, .resolver = resolver}).target.name, odd);
  EXPECT_EQ(http2_backend(odd, {.security = Tls{.server_name = "mail"}, .resolver = resolver})
                .target.name,
            odd);
  EXPECT_TRUE(throws("Tls::server_name", [&] { http2_backend(odd, {.resolver = resolver}); }));
}

}  // namespace
}  // namespace fanout::test
