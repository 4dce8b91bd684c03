"""Tests that wrong code is refused, and with which words.

A source file compiles as it stands. Each case in it is a block that must not:

    #ifdef CASE_PROXY_AS_CONDITION  // error: text that the diagnostic contains
      if (proxy) {}
    #endif

With `// first error:`, the text must be in the case's first `error:` line, which is all that many
editors show.

All cases are tried in one compile, and only those that it leaves in doubt are compiled again
alone. A template is diagnosed once, so cases are cheapest when their instantiations differ.
"""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain")
load(":rules.bzl", "COPTS")

def _compile_fail_test_impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    context = cc_common.merge_cc_infos(cc_infos = [d[CcInfo] for d in ctx.attr.deps]).compilation_context
    faults = ctx.actions.declare_file(ctx.label.name + ".faults")
    args = ctx.actions.args()
    args.add_all([ctx.file.src, faults, toolchain.compiler_executable, "-iquote."] + COPTS)
    args.add_all(context.defines, format_each = "-D%s")
    args.add_all(context.includes, format_each = "-I%s")
    args.add_all(context.quote_includes, before_each = "-iquote")
    args.add_all(context.system_includes, before_each = "-isystem")
    ctx.actions.run(
        executable = ctx.file._checker,
        arguments = [args],
        inputs = depset([ctx.file.src], transitive = [context.headers, toolchain.all_files]),
        outputs = [faults],
        mnemonic = "CompileFail",
        use_default_shell_env = True,
    )
    script = "#!/bin/sh\ncat {0}\ntest ! -s {0}\n".format(faults.short_path)
    ctx.actions.write(ctx.outputs.executable, script, is_executable = True)
    return [DefaultInfo(runfiles = ctx.runfiles([faults]))]

_compile_fail_test = rule(
    implementation = _compile_fail_test_impl,
    attrs = {
        "deps": attr.label_list(providers = [CcInfo]),
        "src": attr.label(allow_single_file = [".cc"], mandatory = True),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
        "_checker": attr.label(default = "//bazel:compile_fail.py", allow_single_file = True),
    },
    test = True,
    toolchains = ["@bazel_tools//tools/cpp:toolchain_type"],
)

def fanout_compile_fail_tests(srcs, deps):
    """One test for each file of srcs, named after it."""
    for src in srcs:
        # The plain run checks g++'s words, and the ASan run clang's. TSan's would repeat g++'s.
        _compile_fail_test(name = src[:-len(".cc")], src = src, deps = deps, tags = ["no-tsan"])
