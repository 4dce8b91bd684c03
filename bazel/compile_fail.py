#!/usr/bin/env python3
"""compile_fail.py SOURCE FAULTS COMPILER [FLAG...]: see compile_fail.bzl.

Writes what is wrong to the file FAULTS, which is empty when every case is refused as expected.
"""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple


class Case(NamedTuple):
    macro: str
    text: str
    lines: range
    in_first_line: bool


def read_cases(source):
    code = Path(source).read_text()
    for block in re.finditer(r"^#ifdef (CASE_\w+)(.*?)^#endif", code, re.M | re.S):
        # clang-format may wrap the comment.
        comment = re.match(r"\s*// (first )?error:(.*(?:\n\s*//.*)*)", block[2])
        if not comment:
            sys.exit(f"{source}: {block[1]} lacks its '// error: TEXT' comment")
        first = code.count("\n", 0, block.start()) + 1
        text = re.sub(r"\n\s*//", "", comment[2]).strip()
        lines = range(first, first + block[0].count("\n"))
        yield Case(block[1], text, lines, in_first_line=bool(comment[1]))


def compile_with(command, cases):
    """Returns whether it compiled, and the diagnostics without the source that they quote."""
    result = subprocess.run(command + [f"-D{case.macro}" for case in cases], text=True,
                            stderr=subprocess.PIPE, env={**os.environ, "LC_ALL": "C"}, check=False)
    return result.returncode == 0, re.sub(r"^ *\d* \|.*\n", "", result.stderr, flags=re.M)


def split_errors(output):
    """One string for each error, with the instantiation trace and notes that belong to it."""
    errors = [""]
    for line in output.splitlines(keepends=True):
        if " error: " in errors[-1] and re.search(r" error: |: In |: At global scope", line):
            errors.append("")
        errors[-1] += line
    return errors


def concerns(error, source, case):
    lines = re.findall(re.escape(source) + r":(\d+):", error)
    return any(int(line) in case.lines for line in lines)


def has_words(output, case):
    if not case.in_first_line:
        return case.text in output
    first_error = re.search(r" error: .*", output)
    return first_error is not None and case.text in first_error[0]


def find_faults(source, command):
    cases = list(read_cases(source))
    if not cases:
        yield f"{source} has no '#ifdef CASE_...' block"
    compiled, output = compile_with(command, [])
    if not compiled:
        yield f"{source} must compile with no case chosen:\n{output}"
        return
    errors = split_errors(compile_with(command, cases)[1])
    for case in cases:
        if has_words("".join(error for error in errors if concerns(error, source, case)), case):
            continue
        compiled, output = compile_with(command, [case])
        if compiled:
            yield f"{case.macro} compiled, and must not"
        elif not has_words(output, case):
            where = " in its first error" if case.in_first_line else ""
            yield f"{case.macro} was refused without the words '{case.text}'{where}:\n{output}"


def main(source, faults, *compiler):
    command = [*compiler, "-fsyntax-only", source]
    Path(faults).write_text("".join(fault + "\n" for fault in find_faults(source, command)))


if __name__ == "__main__":
    main(*sys.argv[1:])
