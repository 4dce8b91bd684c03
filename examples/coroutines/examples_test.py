#!/usr/bin/env python3
"""Runs each example, and checks what it does."""

import os
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path("examples/coroutines")


def lines_of(name):
    return subprocess.check_output([HERE / name], text=True).splitlines()


def framed(message):
    return len(message).to_bytes(2, "big") + message


class Examples(unittest.TestCase):
    def test_two_coroutines_take_turns(self):
        self.assertEqual(" ".join(lines_of("take_turns")), "1 2 1 2 1 2")

    def test_full_store_holds_the_producer_to_the_consumers_pace(self):
        lines = lines_of("producer_consumer")
        seconds = [*range(1, 16), 18, 21, 24, 27, 30]
        self.assertEqual([line for line in lines if "stored" in line],
                         [f"{second} s: stored {i}" for i, second in enumerate(seconds, 1)])
        self.assertEqual([line for line in lines if "took" in line],
                         [f"{3 * i} s: took {i}" for i in range(1, 11)])
        self.assertEqual(lines[-1], "30 s: left 10")

    def test_jobs_run_three_at_a_time(self):
        self.assertEqual(lines_of("limited_jobs"), [f"{i // 3} s: job {i + 1}" for i in range(10)])

    def test_tour_of_proxies_prints_what_its_comments_say(self):
        self.assertEqual(lines_of("proxies"), ["25 18 0", "1 25 625", "15"])

    def test_each_awaitable_has_its_own_scope(self):
        self.assertEqual(lines_of("awaitable"), ["ann", "bob"])

    def test_snippets_of_the_manual_print_what_it_says(self):
        lines = lines_of("snippets")
        self.assertEqual(lines[:7], ["too slow", "lijie wants fr", "lijie wants en", "refreshed 3 times",
                                     "10", "import took 300 ms", "logged: a spawned coroutine failed: oops [UNKNOWN]"])
        self.assertIn("  waiting for an Event", lines[7:])

    def test_server_answers_one_client_while_another_is_half_way(self):
        server = self.enterContext(
            subprocess.Popen([HERE / "length_prefix_server"], stdout=subprocess.PIPE))
        self.addCleanup(server.kill)
        address = "127.0.0.1", int(server.stdout.readline().split(b":")[1])
        slow, quick = (self.enterContext(socket.create_connection(address)) for _ in range(2))
        slow.sendall(framed(b"abc")[:1])
        messages = [b"hello", b"", os.urandom(65535)]
        quick.sendall(b"".join(map(framed, messages)))
        quick.shutdown(socket.SHUT_WR)
        self.assertEqual(self.enterContext(quick.makefile("rb")).read(),
                         b"".join(framed(message[::-1]) for message in messages))
        slow.sendall(framed(b"abc")[1:])
        self.assertEqual(slow.recv(5, socket.MSG_WAITALL), framed(b"cba"))

    def test_copy_is_exact_and_a_bad_request_harms_nothing(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        data = os.urandom(3_500_000)
        (folder / "a").write_bytes(data)

        def copy(source, target):
            return subprocess.run([HERE / "copy_file", folder / source, folder / target],
                                  stderr=subprocess.PIPE, text=True, check=False)

        self.assertEqual(copy("a", "b").returncode, 0)
        self.assertIn("No such file", copy("missing", "b").stderr)
        self.assertIn("different files", copy("b", "b").stderr)
        self.assertEqual((folder / "b").read_bytes(), data)


unittest.main()
