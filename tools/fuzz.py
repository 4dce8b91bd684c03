#!/usr/bin/env python3
"""Builds the libFuzzer targets of tests/fuzz under ASan and UBSan, and gives each a seeded run."""

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FRAMING = ["client/internal/wire/codec.cc", "client/internal/http2/deframer.cc", "base/spares.cc"]
# What each tests/fuzz/NAME_fuzzer.cc needs of the library.
SOURCES = {
    "framing": FRAMING,
    "response": FRAMING + ["client/internal/http2/response_reader.cc",
                           "client/internal/http2/wire_text.cc", "base/text.cc",
                           "loop/metadata.cc"],
    "target": ["client/internal/replicas/target.cc"],
}
LIBRARIES = ["absl_flat_hash_map", "absl_statusor", "absl_str_format", "libnghttp2", "protobuf", "zlib"]
CLANG = ["clang++-19", "-std=c++20", "-gline-tables-only", "-Wall", "-Wextra", "-Werror",
         "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]


def build(names, folder):
    (folder / "fanout").symlink_to(ROOT)
    programs = {name: [f"tests/fuzz/{name}_fuzzer.cc", *SOURCES[name]] for name in names}
    objects = {source: folder / f"{Path(source).stem}.o" for source in sum(programs.values(), [])}

    def compile_one(source):
        subprocess.run([*CLANG, "-iquote.", f"-I{folder}", "-c", source, "-o", objects[source]],
                       check=True)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(compile_one, objects))
    libraries = subprocess.check_output(["pkg-config", "--libs", *LIBRARIES], text=True).split()
    for name, sources in programs.items():
        subprocess.run([*CLANG, *map(objects.get, sources), *libraries, "-o", folder / name], check=True)


def passes(name, folder, options):
    """A failing input is printed, and saved as crash-HASH in the temporary folder."""
    run = subprocess.run(
        [folder / name, f"-runs={options.runs}", f"-seed={options.seed}", "-max_len=256", "-timeout=300",
         f"-dict=tests/fuzz/{name}.dict", f"-artifact_prefix={tempfile.gettempdir()}/"],
        stderr=subprocess.PIPE, text=True, errors="replace", check=False)
    lines = run.stderr.splitlines()
    print(f"{name}:", *(lines[-60:] if run.returncode else [line for line in lines if "DONE" in line]),
          sep="\n  ", flush=True)
    return run.returncode == 0


def main():
    parser = argparse.ArgumentParser(prog="./dev test --fuzz", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="of " + ", ".join(SOURCES))
    parser.add_argument("--runs", type=int, default=100_000, help="inputs for each target")
    parser.add_argument("--seed", type=int, default=1, help="0 picks one at random")
    options = parser.parse_args()
    if unknown := set(options.names) - set(SOURCES):
        parser.error(f"no fuzzer is called {', '.join(unknown)}")
    names = options.names or list(SOURCES)
    os.chdir(ROOT)
    with tempfile.TemporaryDirectory(prefix="fuzz") as folder:
        build(names, Path(folder))
        results = [passes(name, Path(folder), options) for name in names]
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
