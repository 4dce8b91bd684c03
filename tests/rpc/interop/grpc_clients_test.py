#!/usr/bin/env python3
"""gRPC's interop cases from grpc-go, grpc-js and grpc++, and a rolling restart."""

import unittest

from peers import FOLDER, SERVER, ca_file, certificates, nginx, run, server

GO = FOLDER + "go_client.bin"
CLIENTS = {
    "grpc-go": [GO, "cases"],
    "grpc-js": ["node", FOLDER + "js_client.js"],
    "grpc++": [FOLDER + "cpp_client"],
}


class InteropCases(unittest.TestCase):
    def run_clients(self, *arguments):
        for name, command in CLIENTS.items():
            with self.subTest(name):
                self.assertIn("passed", run(*command, *arguments))

    def test_plaintext(self):
        self.run_clients(server(False))

    def test_tls(self):
        self.run_clients(server(True), ca_file())

    def test_behind_nginx(self):
        self.run_clients(nginx(), ca_file())


class RollingRestart(unittest.TestCase):
    def test_fails_no_call_in_plaintext(self):
        self.assertIn("passed", run(GO, "restart", SERVER))

    def test_fails_no_call_over_tls(self):
        self.assertIn("passed", run(GO, "restart", SERVER, certificates()))


if __name__ == "__main__":
    unittest.main()
