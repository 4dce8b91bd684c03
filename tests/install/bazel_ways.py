"""WORKSPACE and MODULE.bazel, with the system's dependencies and with the project's own."""

import re
import shutil
import unittest
from pathlib import Path

from cmake_ways import server
from consumer import WORK, ConsumerTest, documented, new_project, run, write

BAZEL_7 = "bazel 7" in run("bazel", "--version")
# What the documented targets would be in repositories built from source. Linker flags mark them.
PROVIDED = {name: re.findall(r'"(@.*?)"', targets)
            for name, targets in re.findall(r'"(\S+)": \[(.*?)\]', documented("provided ="), re.S)}


def write_stand_ins(folder):
    """Writes a repository for each that PROVIDED names, and returns their names."""
    repositories = set()
    for name, labels in PROVIDED.items():
        for label in labels:
            repository, package, target = re.fullmatch(r"@(\w+)//([^:]*):?(.*)", label).groups()
            repositories.add(repository)
            here = folder / repository / package
            if name == "well_known_protos":
                write(here / "src/google/protobuf/timestamp.proto", "")
                rule = 'filegroup(srcs = ["src/google/protobuf/timestamp.proto"]'
            elif name in ("protoc", "grpc_cpp_plugin"):
                write(here / "program.sh", "")
                rule = 'sh_binary(srcs = ["program.sh"]'
            else:
                rule = f'cc_library(linkopts = ["-lown_{name}"]'
            here.mkdir(parents=True, exist_ok=True)
            with (here / "BUILD").open("a") as build:
                build.write(f'{rule}, name = "{target or here.name}", visibility = ["//visibility:public"])\n')
            write(folder / repository / "WORKSPACE", "")
            write(folder / repository / "MODULE.bazel", f'module(name = "{repository}")')
    return sorted(repositories)


class BazelTests:
    """A subclass has flags(), and declare(provided) to write the file that brings in fanout."""

    @classmethod
    def setUpClass(cls):
        cls.project = new_project(cls.__name__)
        cls.stand_ins = {name: WORK / f"{cls.__name__}-own" / name
                         for name in write_stand_ins(WORK / f"{cls.__name__}-own")}
        cls.launcher = ["bazel", "--nohome_rc", f"--output_base={cls.project}-output"]
        write(cls.project / "WORKSPACE", "")
        cls.addClassCleanup(run, *cls.launcher, "clean", "--expunge", cwd=cls.project)

    def bazel(self, command, *arguments, fails=False):
        return run(*self.launcher, command, *self.flags(), "--cxxopt=-std=c++20",
                   "--experimental_repository_disable_download", "--host_compilation_mode=fastbuild",
                   *arguments, cwd=self.project, fails=fails)

    def actions(self):
        return self.bazel("aquery", "--include_artifacts=false", 'mnemonic("Cpp(Compile|Link)|Protoc", '
                          "deps(//:greet + //:server + @fanout//:fanout + @fanout//client:grpc))")

    def test_call(self):
        self.declare({})
        self.bazel("build", "//:greet")
        self.assert_greets(self.project / "bazel-bin/greet", server())
        self.assertNotIn("-Werror", self.actions())
        # The file that holds -fstack-clash-protection.
        self.assertRegex(self.bazel("aquery", 'mnemonic("CppCompile", //:greet)'), r"@\S*/flags\.inc")

    def test_provided_targets_replace_those_of_the_system(self):
        self.declare(PROVIDED)
        actions = self.actions()
        self.assertEqual(set(re.findall(r"-l(\w*(?:absl|proto|grpc)[\w+]*)", actions)),
                         {"own_absl", "own_protobuf", "own_libprotoc", "own_grpc++"})
        self.assertRegex(actions, r"exec \S*com_google_protobuf\S*/protoc ")
        self.assertRegex(actions, r"-I\S*com_google_protobuf\S*/src/")
        self.assertRegex(actions, r"protoc-gen-grpc=\S*com_github_grpc_grpc")

    def test_the_system_does_not_fill_in_for_a_forgotten_one(self):
        self.declare({name: labels for name, labels in PROVIDED.items() if name != "grpc++"})
        self.bazel("build", "--nobuild", "//:greet")
        self.assertIn("Provide grpc++ to fanout too", self.bazel("build", "//:server", fails=True))

    def test_an_unknown_name_is_refused(self):
        self.declare({"abseil": PROVIDED["absl"]})
        self.assertIn('no dependency called "abseil"', self.bazel("build", "//:greet", fails=True))


class Workspace(BazelTests, ConsumerTest):
    def flags(self):
        return ["--noenable_bzlmod"] if BAZEL_7 else []

    def declare(self, provided):
        write(self.project / "WORKSPACE", "\n".join([
            *(f'local_repository(name = "{n}", path = "{path}")' for n, path in self.stand_ins.items()),
            documented("git_repository(").replace("fanout_deps()", f"fanout_deps(provided = {provided})"),
            'load("@fanout//bazel:offline.bzl", "offline_stubs")',
            "offline_stubs()",
        ]))


@unittest.skipUnless(BAZEL_7, "needs Bazel 7, as in `./dev test --bazel7 --install Module`")
class Module(BazelTests, ConsumerTest):
    """The modules that Bazel itself asks a registry for have empty stand-ins."""

    BUILT_IN = ["apple_support", "buildozer", "platforms", "protobuf", "rules_cc", "rules_java",
                "rules_license", "rules_proto", "rules_python", "zlib"]

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        write(cls.project / "WORKSPACE.bzlmod", "")  # Keeps out what Bazel adds to a WORKSPACE.
        modules = WORK / "modules"
        info = run(*cls.launcher, "info", "--noenable_bzlmod", "install_base", cwd=cls.project)
        installed = Path(info.splitlines()[-1])
        for name in cls.BUILT_IN:
            write(modules / name / "MODULE.bazel", f'module(name = "{name}")\n')
        shutil.copytree(installed / "platforms", modules / "platforms", dirs_exist_ok=True)
        write(modules / "platforms/MODULE.bazel", """module(name = "platforms")
use_repo(use_extension("//host:extension.bzl", "host_platform"), "host_platform")""")
        write(modules / "rules_cc/cc/BUILD", "")
        write(modules / "rules_cc/cc/defs.bzl", "".join(
            f"def {rule}(**kwargs):\n    native.{rule}(**kwargs)\n"
            for rule in ["cc_binary", "cc_library", "cc_test", "cc_toolchain", "cc_toolchain_suite"]))

    def flags(self):
        return ["--lockfile_mode=off", f"--registry={(WORK / 'modules').as_uri()}",
                *(f"--override_module={name}={WORK / 'modules' / name}" for name in self.BUILT_IN)]

    def declare(self, provided):
        write(self.project / "MODULE.bazel", "\n".join([
            documented("git_override("),
            *(f'bazel_dep(name = "{n}")\nlocal_path_override(module_name = "{n}", path = "{path}")'
              for n, path in self.stand_ins.items()),
            documented("use_extension(").splitlines()[0],
            *(f'fanout_deps.provide(name = "{n}", targets = {labels})' for n, labels in provided.items()),
        ]))
