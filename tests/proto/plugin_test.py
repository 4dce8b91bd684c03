#!/usr/bin/env python3
"""Runs protoc-gen-fanout under protoc, as a user's build does."""

import re
import subprocess
import tempfile
import unittest
from pathlib import Path

PLUGIN = Path("proto/protoc-gen-fanout").absolute()
GRPC_PROTO = Path("/usr/share/grpc-proto")

COMPILER = ["c++", "-std=gnu++20", "-Wall", "-Wextra"]

EDITION_PROTO = """
edition = "%s";
package p;
import "google/protobuf/cpp_features.proto";
message Part { int32 id = 1; }
message M {
  string name = 1;
  bytes view = 2 [features.(pb.cpp).string_type = VIEW];
  string owned = 3 [features.(pb.cpp).string_type = STRING];
  repeated string tags = 4 [features.(pb.cpp).string_type = VIEW];
  Part part = 5 [features.message_encoding = DELIMITED];
  int32 count = 6;
  map<string, string> labels = 7;
  string cord = 8 [features.(pb.cpp).string_type = CORD];
}
service S { rpc Get(M) returns (M); }
"""

EDITION_PROGRAM = r"""
#include <google/protobuf/text_format.h>
#include <cstdio>
#include <map>
#include "a.fanout.h"
#include "a.pb.cc"
#include "fanout/base/utf8.cc"
#include "fanout/client/internal/request/fields/field_kinds.cc"

using Get = std::remove_const_t<decltype(p::s_rpc::get)>;
static_assert(Get::RequestFields::kCount == 7);

void show(const auto&... arguments) {
  p::M request;
  const absl::Status status = fanout::internal::bind_arguments<Get>(request, arguments...);
  std::string text;
  const bool printed = status.ok() && google::protobuf::TextFormat::PrintToString(request, &text);
  std::printf("%s;", printed ? text.c_str() : "refused");
}

int main() {
  p::Part part;
  part.set_id(5);
  show("a", std::string("b"), "c", std::vector{"d", "e"}, part, 6,
       std::map<std::string, std::string>{{"k", "v"}});
  show("", fanout::unset, std::nullopt, fanout::unset, fanout::unset, 0);
  show("\xff");
}
"""


def protoc_version():
    """Such as 27 for 27.1. Those up to 21 call themselves 3."""
    return int(re.search(r"\d+", subprocess.check_output(["protoc", "--version"], text=True))[0])


class PluginTest(unittest.TestCase):
    def setUp(self):
        self.out = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def protoc(self, *arguments):
        return subprocess.run(
            ["protoc", f"--plugin={PLUGIN}", f"--cpp_out={self.out}", f"--fanout_out={self.out}",
             *arguments], stderr=subprocess.PIPE, text=True, check=False)

    def generate(self, body, *arguments):
        (self.out / "a.proto").write_text(f'syntax = "proto3"; package p; message M {{}} {body}')
        return self.protoc(f"-I{self.out}", "a.proto", *arguments)

    def assert_compiles(self, code):
        (self.out / "fanout").symlink_to(Path.cwd())
        result = subprocess.run(
            [*COMPILER, "-Wpedantic", "-Werror", "-fsyntax-only", f"-I{self.out}", "-xc++", "-"],
            input=code, stderr=subprocess.PIPE, text=True, check=False)
        self.assertEqual(result.returncode, 0, result.stderr)

    def assert_refused(self, result, message):
        self.assertNotEqual(result.returncode, 0)
        self.assertIn(message, result.stderr)

    def check_edition(self, edition):
        (self.out / "a.proto").write_text(EDITION_PROTO % edition)
        result = self.protoc(f"-I{self.out}", "a.proto")
        self.assertEqual(result.returncode, 0, result.stderr)
        (self.out / "fanout").symlink_to(Path.cwd())
        flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "protobuf"], text=True)
        program = self.out / "program"
        subprocess.run([*COMPILER, "-DNDEBUG", f"-I{self.out}", "-xc++", "-", "-o", program,
                        *flags.split()], input=EDITION_PROGRAM, text=True, check=True)
        self.assertEqual(
            " ".join(subprocess.check_output([program], text=True).split()),
            'name: "a" view: "b" owned: "c" tags: "d" tags: "e" part { id: 5 } count: 6 '
            'labels { key: "k" value: "v" } ;'
            'name: "" count: 0 ;'  # An empty or zero argument is present, and a skipped one is not.
            'refused;')

    @unittest.skipIf(protoc_version() < 27, "this protoc has no editions")
    def test_arguments_set_the_fields_of_edition_2023(self):
        self.check_edition(2023)

    @unittest.skipIf(protoc_version() < 32, "this protoc has no edition 2024")
    def test_arguments_set_the_fields_of_edition_2024(self):
        self.check_edition(2024)

    def test_methods_are_named_as_people_would(self):
        names = {
            "GetURL": "get_url", "GetURLPath": "get_url_path", "ListIDs": "list_ids",
            "HTTPGet": "http_get", "GetIPv6Route": "get_ipv6_route", "PutV2Item": "put_v2_item",
            "Sha256": "sha256", "getUser": "get_user", "already_snake": "already_snake",
            "Mixed_Case": "mixed_case", "X": "x", "Delete": "delete_", "Register": "register_",
            "CoAwait": "co_await_", "Errno": "errno_", "Stdout": "stdout_", "Unix": "unix_",
            "Assert": "assert_", "Fanout": "fanout", "Std": "std", "Read": "read",
        }
        methods = "".join(f"rpc {name}(M) returns (M);" for name in names)
        self.assertEqual(self.generate(f"service S {{ {methods} }}").stderr, "")
        self.assert_compiles('#include "a.fanout.h"\n' + "".join(
            f'static_assert(p::s_rpc::{constant}.path() == "/p.S/{name}");\n'
            for name, constant in names.items()))

    def test_methods_that_would_share_a_name_are_refused(self):
        self.assert_refused(
            self.generate("service S { rpc GetURL(M) returns (M); rpc GetUrl(M) returns (M); }"),
            "p.S.GetURL and p.S.GetUrl would both be named p::s_rpc::get_url")

    def test_services_that_would_share_a_name_are_refused(self):
        self.assert_refused(self.generate("service DNS {} service Dns {}"),
                            "service p.DNS and service p.Dns would both be named p::dns_rpc")

    def test_message_named_like_a_service_namespace_is_refused(self):
        self.assert_refused(self.generate("message s_rpc {} service S {}"),
                            "p.s_rpc and service p.S would both be named p::s_rpc")

    def test_unknown_option_is_refused(self):
        self.assert_refused(self.generate("", "--fanout_opt=fast"), "was given 'fast'")

    def test_output_compiles_for_every_service_of_grpc_proto(self):
        texts = {str(path.relative_to(GRPC_PROTO)): path.read_text()
                 for path in GRPC_PROTO.rglob("*.proto")}
        services = [name for name, text in texts.items() if re.search(r"^service ", text, re.M)]
        self.assertIn("grpc/testing/test.proto", services)
        files = list(services)
        for name in files:  # Grows to take in all that they import.
            files += set(re.findall(r'^import "(grpc/.*)"', texts[name], re.M)) - set(files)
        result = self.protoc(f"-I{GRPC_PROTO}", *files)
        self.assertEqual(result.returncode, 0, result.stderr)
        headers = [name.replace(".proto", ".fanout.h") for name in services]
        for name, header in zip(services, headers):
            self.assertEqual((self.out / header).read_text().count("constexpr ::fanout::Method"),
                             len(re.findall(r"^\s*rpc ", texts[name], re.M)), name)
        self.assert_compiles("".join(f'#include "{header}"\n' for header in headers))


if __name__ == "__main__":
    unittest.main()
