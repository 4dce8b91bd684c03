"""The OpenTelemetry C++ SDK from conda-forge, which only this example fetches."""

_VERSION = "1.27.0"

# The SDK needs a newer C++ runtime than Debian 12 has.
_BUILD = """
cc_library(
    name = "sdk",
    srcs = ["env/lib/libstdc++.so.6"] + [
        "env/lib/libopentelemetry_%s.so" % part
        for part in ["common", "exporter_ostream_span", "resources", "trace"]
    ],
    hdrs = glob(["env/include/opentelemetry/**"]),
    defines = ["OPENTELEMETRY_ABI_VERSION_NO=1"],
    includes = ["env/include"],
    visibility = ["//visibility:public"],
)
"""

def _opentelemetry_impl(ctx):
    if not ctx.which("micromamba"):
        fail("The OpenTelemetry example needs micromamba on PATH, to install the SDK from conda-forge.")
    result = ctx.execute([
        "micromamba",
        "create",
        "--yes",
        "--no-deps",
        "--override-channels",
        "--channel=conda-forge",
        "--prefix=%s" % ctx.path("env"),
        "libopentelemetry-cpp=" + _VERSION,
        "libopentelemetry-cpp-headers=" + _VERSION,
        "libstdcxx=16.2.0",
    ])
    if result.return_code != 0:
        fail("micromamba failed:\n" + result.stderr)
    ctx.file("BUILD.bazel", _BUILD)

opentelemetry_repository = repository_rule(implementation = _opentelemetry_impl)
