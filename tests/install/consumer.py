"""What the ways of installing share: a snapshot of fanout, copies of the example, and its server."""

import atexit
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WORK = Path(tempfile.mkdtemp(prefix="fanout-install-"))
atexit.register(shutil.rmtree, WORK)


def run(*command, cwd=WORK, env=None, fails=False):
    """Returns all that the command printed. It must succeed, or fail if `fails`."""
    result = subprocess.run(command, cwd=cwd, env={**os.environ, **(env or {})}, text=True,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    if bool(result.returncode) != fails:
        raise AssertionError(f"status {result.returncode} from {' '.join(map(str, command))}\n"
                             f"{result.stdout[-8000:]}")
    return result.stdout


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@cache
def snapshot():
    """A git repository of the checkout as it stands, with what is not yet committed."""
    folder = WORK / "fanout"
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    for words in ["init", "add .", "-c user.name=test -c user.email= commit --no-gpg-sign -m snapshot"]:
        run("git", *words.split(), cwd=folder)
    return folder


def documented(word):
    """The one block of code in docs/install.md that has this word, made to name the snapshot."""
    blocks = re.findall(r"^```\w+\n(.*?)^```", (ROOT / "docs/install.md").read_text(), re.M | re.S)
    [block] = [block for block in blocks if word in block]
    commit = run("git", "rev-parse", "HEAD", cwd=snapshot()).strip()
    return block.replace("COMMIT", commit).replace("URL", snapshot().as_uri())


def new_project(name):
    return shutil.copytree(ROOT / "examples/consumer", WORK / name)


class ConsumerTest(unittest.TestCase):
    def assert_greets(self, client, server):
        with subprocess.Popen([server], stdout=subprocess.PIPE, text=True) as serving:
            try:
                self.assertEqual(run(client, serving.stdout.readline().strip()), "Hello, lijie\n")
            finally:
                serving.kill()
