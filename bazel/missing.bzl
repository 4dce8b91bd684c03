"""A target that fails, with a reason, only the builds that need it."""

def _missing_impl(ctx):
    fail(ctx.attr.why)

missing = rule(implementation = _missing_impl, attrs = {"why": attr.string()}, provides = [CcInfo])
