#!/usr/bin/env python3
"""Fails if a C++ snippet in the docs is not cut from a source file, spacing aside."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def tracked(*patterns):
    names = subprocess.check_output(["git", "ls-files", *patterns], cwd=ROOT, text=True)
    return [ROOT / name for name in names.splitlines()]


def squeezed(text):
    return "".join(text.split())


sources = [squeezed(path.read_text()) for path in tracked("*.cc", "*.h")]
strays = [
    f"{page.relative_to(ROOT)}: no source file has the snippet that begins: {code.splitlines()[0]}"
    for page in tracked("*.md")
    for code in re.findall(r"^```cpp\n(.*?)^```", page.read_text(), re.M | re.S)
    if not any(squeezed(code) in source for source in sources)
]
sys.exit("\n".join(strays) or None)
