#!/usr/bin/env python3
"""tools/fanout-gdb.py, on a live process and on its core file."""

import subprocess
import tempfile
import unittest

PROGRAM = "tests/loop/hung_program"
QUESTIONS = ["fanout coroutines", "fanout backtrace 1", "fanout backtrace", "fanout backtrace 9"]


def gdb(commands, *files):
    options = [word for command in commands for word in ("-ex", command)]
    return subprocess.run(["gdb", "-nx", "-batch", "-x", "tools/fanout-gdb.py", *options, *files],
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                          timeout=100, check=False).stdout


class Script(unittest.TestCase):
    def check(self, output):
        self.assertRegex(output, r"1: loop 1, suspended, started at \S*hung_program.cc:\d+, for GET /cart")
        self.assertRegex(output, r"#\d+ .*wait_for_stock.*\n *#\d+ .*render_cart")
        self.assertRegex(output, r"2: loop 1, suspended.*\n( *#.*\n)* *#\d+ fanout::sleep")
        self.assertIn("3: loop 1, running", output)
        self.assertIn("There is no coroutine 9", output)
        self.assertNotIn("Python Exception", output)

    def test_live_process_and_core_file(self):
        core = self.enterContext(tempfile.TemporaryDirectory()) + "/core"
        live = gdb(["run", *QUESTIONS, f"generate-core-file {core}", "continue"], PROGRAM)
        self.check(live)
        self.assertIn("exited normally", live)
        self.check(gdb(QUESTIONS, PROGRAM, core))


unittest.main()
