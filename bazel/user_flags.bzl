"""Compiler flags for everything that depends on a target, as CMake's INTERFACE options are.

Bazel passes include folders on to dependents, but no copts. GCC and Clang replace an argument
@FILE by the words in that file, so the "folder" here is such a file: it names a folder, for the
-isystem that Bazel puts before it, and then the flags.
"""

def _user_flags_impl(ctx):
    words = ctx.actions.declare_file(ctx.label.name + "/flags.inc")
    ctx.actions.write(words, "\n".join([words.dirname] + ctx.attr.flags) + "\n")
    return [CcInfo(compilation_context = cc_common.create_compilation_context(
        headers = depset([words]),
        system_includes = depset(["@" + words.path]),
    ))]

user_flags = rule(
    implementation = _user_flags_impl,
    attrs = {"flags": attr.string_list(mandatory = True)},
    provides = [CcInfo],
)
