"""What the interop tests need from outside. Only `./dev test --interop` fetches the npm part."""

# From the label of each file of grpc.testing.TestService to its import path.
TEST_PROTOS = {
    "@grpc_proto//:" + path: path
    for path in ["grpc/testing/%s.proto" % name for name in [
        "empty",
        "messages",
        "test",
    ]]
}

def _npm_packages_impl(ctx):
    for file in ctx.attr.files:
        ctx.file(file.name, ctx.read(file))
    result = ctx.execute(["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"])
    if result.return_code != 0:
        fail("npm ci failed:\n" + result.stderr)
    ctx.file("BUILD.bazel", 'exports_files(["package.json"] + glob(["node_modules/*/dist/*.js"]))')

_npm_packages = repository_rule(implementation = _npm_packages_impl, attrs = {"files": attr.label_list()})

def interop_repositories():
    native.new_local_repository(
        name = "grpc_proto",
        path = "/usr/share/grpc-proto",
        build_file_content = 'exports_files(glob(["grpc/**/*.proto"]))',
    )
    _npm_packages(
        name = "grpc_js",
        files = ["//tests/interop/servers:" + file for file in ["package.json", "package-lock.json"]],
    )
    _npm_packages(
        name = "htmx",
        files = ["//tests/web/interop:" + file for file in ["package.json", "package-lock.json"]],
    )
    _npm_packages(
        name = "rpc_web_clients",
        files = ["//tests/rpc/interop:" + file for file in ["package.json", "package-lock.json"]],
    )
