"""Turns .proto files into a C++ library with their messages and their fanout methods."""

load("@rules_cc//cc:defs.bzl", "cc_library")

_ProtosInfo = provider(
    "What protoc needs to resolve an import of these files.",
    fields = {"files": "depset of .proto files", "roots": "depset of folders"},
)

def _import_path(ctx, src):
    path = src.short_path
    if path.startswith("../"):  # "../REPOSITORY/..."
        path = path.split("/", 2)[2]
    prefix = ctx.attr.strip_import_prefix
    if not prefix.startswith("/"):
        prefix = ctx.label.package + "/" + prefix
    prefix = "".join([part + "/" for part in prefix.split("/") if part not in ["", "."]])
    if not path.startswith(prefix):
        fail("%s is not under strip_import_prefix (%s)" % (path, prefix))
    return path[len(prefix):]

def _well_known_root(file):
    return file.path.rpartition("google/protobuf/")[0] or "."

def _codegen_impl(ctx):
    paths = [_import_path(ctx, src) for src in ctx.files.srcs]
    deps = [dep[_ProtosInfo] for dep in ctx.attr.deps]
    protos = _ProtosInfo(
        files = depset(ctx.files.srcs, transitive = [dep.files for dep in deps]),
        roots = depset(
            [src.path[:-len(path)] or "." for src, path in zip(ctx.files.srcs, paths)],
            transitive = [dep.roots for dep in deps],
        ),
    )

    stems = ["%s/%s" % (ctx.label.name, path[:-len(".proto")]) for path in paths]
    kinds = [".pb", ".grpc.pb"] if ctx.attr.grpc_plugin else [".pb"]
    srcs = [ctx.actions.declare_file(stem + kind + ".cc") for stem in stems for kind in kinds]
    hdrs = [ctx.actions.declare_file(stem + kind + ".h") for stem in stems for kind in kinds + [".fanout"]]
    out = hdrs[0].path[:-len(paths[0][:-len(".proto")] + ".pb.h")]
    plugins = {"fanout": ctx.executable._plugin}
    if ctx.attr.grpc_plugin:
        plugins["grpc"] = ctx.executable.grpc_plugin

    args = ctx.actions.args()
    args.add_all(protos.roots, format_each = "-I%s")
    args.add_all(ctx.files._well_known, map_each = _well_known_root, format_each = "-I%s", uniquify = True)
    args.add("--cpp_out=" + out)
    for name, plugin in plugins.items():
        args.add_all(["--plugin=protoc-gen-%s=%s" % (name, plugin.path), "--%s_out=%s" % (name, out)])
    args.add_all(paths)
    ctx.actions.run(
        executable = ctx.executable._protoc,
        arguments = [args],
        inputs = depset(ctx.files._well_known, transitive = [protos.files]),
        tools = plugins.values(),
        outputs = srcs + hdrs,
        mnemonic = "Protoc",
    )
    return [protos, DefaultInfo(files = depset(srcs + hdrs)), OutputGroupInfo(srcs = srcs, hdrs = hdrs)]

def _tool(default):
    return attr.label(default = default, allow_files = True, executable = True, cfg = "exec")

_fanout_codegen = rule(
    implementation = _codegen_impl,
    attrs = {
        "deps": attr.label_list(providers = [_ProtosInfo]),
        "grpc_plugin": _tool(None),
        "srcs": attr.label_list(allow_files = [".proto"], allow_empty = False),
        "strip_import_prefix": attr.string(),
        "_plugin": _tool(Label("//proto:protoc-gen-fanout")),
        "_protoc": _tool(Label("@fanout_system//:protoc")),
        "_well_known": attr.label(default = Label("@fanout_system//:well_known_protos")),
    },
)

def _codegen_of(library):
    label = str(library)
    if label.startswith(("//", "@")) and ":" not in label:
        label += ":" + label.split("/")[-1]
    return label + ".gen"

def fanout_proto_library(name, srcs, deps = [], grpc = False, strip_import_prefix = "/", **kwargs):
    """A cc_library that has "PATH.pb.h" and "PATH.fanout.h" for each PATH.proto.

    Args:
      name: of the library.
      srcs: the .proto files.
      deps: the fanout_proto_library targets whose files they import. Well-known types need none.
      grpc: whether to add "PATH.grpc.pb.h", for grpc++ servers and stubs.
      strip_import_prefix: the folder that PATH is relative to, in imports and includes alike: from
        the repository's root if it starts with "/", else from this package.
      **kwargs: attributes that all rules have, such as visibility.
    """
    codegen = _codegen_of(name)
    _fanout_codegen(
        name = codegen,
        srcs = srcs,
        deps = [_codegen_of(dep) for dep in deps],
        grpc_plugin = Label("@fanout_system//:grpc_cpp_plugin") if grpc else None,
        strip_import_prefix = strip_import_prefix,
        **kwargs
    )
    for group in ["srcs", "hdrs"]:
        native.filegroup(name = name + "." + group, srcs = [codegen], output_group = group, **kwargs)
    cc_library(
        name = name,
        srcs = [name + ".srcs"],
        hdrs = [name + ".hdrs"],
        includes = [codegen],
        linkstatic = True,
        deps = deps + [
            Label("//client:method"),
            Label("@fanout_system//:grpc++" if grpc else "@fanout_system//:protobuf"),
        ],
        **kwargs
    )
