workspace(name = "fanout")

load("//bazel:deps.bzl", "fanout_deps")

fanout_deps()

load("//bazel:offline.bzl", "offline_stubs")

offline_stubs()
