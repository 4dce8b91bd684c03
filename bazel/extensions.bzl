"""fanout_deps() for MODULE.bazel."""

load(":deps.bzl", "fanout_deps")

def _deps_impl(ctx):
    fanout_deps(provided = {
        tag.name: [str(target) for target in tag.targets]
        for module in ctx.modules
        if module.is_root
        for tag in module.tags.provide
    })

deps = module_extension(
    implementation = _deps_impl,
    tag_classes = {
        "provide": tag_class(
            doc = "Has fanout use the root module's targets in place of one of the system's.",
            attrs = {"name": attr.string(mandatory = True), "targets": attr.label_list(mandatory = True)},
        ),
    },
)
