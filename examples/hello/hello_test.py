#!/usr/bin/env python3
"""Runs the example against the profile backend, and again once that has gone."""

import subprocess
import unittest


def hello(target):
    return subprocess.run(["examples/hello/hello", target], capture_output=True, text=True,
                          timeout=60, check=False)


class HelloTest(unittest.TestCase):
    def test_prints_the_score_or_why_it_cannot(self):
        with subprocess.Popen(["examples/profile/backend/backend"], stdout=subprocess.PIPE,
                              text=True) as backend:
            try:
                target = backend.stdout.readline().split()[-1]
                self.assertEqual(hello(target).stdout, "lijie has 9120 points\n")
            finally:
                backend.kill()
        result = hello(target)
        self.assertEqual(result.returncode, 1)
        self.assertIn(f"demo.Profile/GetUserInfo at {target}: cannot connect", result.stderr)


if __name__ == "__main__":
    unittest.main()
