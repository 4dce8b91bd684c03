"""Builds the Go peers of tests and benchmarks against Debian's Go packages."""

_GO_BUILD = 'GO111MODULE=off GOPATH=/usr/share/gocode GOCACHE="$$PWD/bazel-out/go-cache" go build -o $@ '

_COMMAND = """
work=$$(mktemp -d)
trap 'rm -r "$$work"' EXIT
first=$(location {first})
options='paths=source_relative,{packages}'
protoc -I"$${{first%{first_path}}}." --go_out="$$options:$$work" --go-grpc_out="$$options:$$work" {paths}
cp {srcs} $$(find "$$work" -mindepth 2 -name '*.go') "$$work"
""" + _GO_BUILD + '"$$work"/*.go'

def go_binary(name, src):
    """A program of one Go file. It is NAME.bin."""
    native.genrule(
        name = name,
        srcs = [src],
        outs = [name + ".bin"],
        cmd = _GO_BUILD + "$<",
        executable = True,
        tags = ["manual"],  # Plain builds do not need Go.
    )

def go_grpc_binary(name, srcs, protos):
    """A Go program, in whose package the messages and stubs of `protos` are generated.

    Args:
      name: of the target. The program is NAME.bin.
      srcs: the Go files.
      protos: a dict from the label of each .proto file, all under one root, to its import path.
    """
    paths = protos.values()
    native.genrule(
        name = name,
        srcs = srcs + protos.keys(),
        outs = [name + ".bin"],
        cmd = _COMMAND.format(
            first = protos.keys()[0],
            first_path = paths[0],
            packages = ",".join(["M%s=peer/main;main" % path for path in paths]),
            paths = " ".join(paths),
            srcs = " ".join(["$(location %s)" % src for src in srcs]),
        ),
        executable = True,
        tags = ["manual"],  # Plain builds do not need Go.
    )
