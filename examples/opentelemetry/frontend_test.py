#!/usr/bin/env python3
"""A sampled request's spans come out of the SDK's exporter, as one tree under the caller's span."""

import http.client
import re
import signal
import subprocess
import unittest

TRACE, CALLER = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


class Exported(unittest.TestCase):
    def start(self, *command):
        process = self.enterContext(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        self.addCleanup(process.kill)
        return process, int(re.search(r"\d+$", process.stdout.readline())[0])

    def test_spans_form_a_tree(self):
        _, backend = self.start("examples/profile/backend/backend")
        frontend, port = self.start("examples/opentelemetry/frontend", "--port=0",
                                    f"--backend=127.0.0.1:{backend}")
        browser = http.client.HTTPConnection("127.0.0.1", port)
        browser.request("GET", "/users/lijie",
                        headers={"traceparent": f"00-{TRACE}-{CALLER}-01", "Connection": "close"})
        browser.getresponse().read()
        frontend.send_signal(signal.SIGINT)
        printed = frontend.stdout.read()
        self.assertEqual(frontend.wait(), 0)

        spans = [dict(re.findall(r"^  (\w[\w ]*?) *: (.*)$", text, re.M))
                 for text in re.split(r"^\{$", printed, flags=re.M)[1:]]
        root, *others = spans
        self.assertEqual((root["name"], root["parent_span_id"]), ("GET /users/{name}", CALLER))
        self.assertEqual({span["trace_id"] for span in spans}, {TRACE})
        self.assertEqual({span["parent_span_id"] for span in others}, {root["span_id"]})
        mails = next(span for span in others if span["name"] == "demo.Profile/GetMails")
        self.assertEqual(mails["span kind"], "Client")
        self.assertGreaterEqual(int(mails["duration"]), 30_000_000)
        self.assertIn("waited for", printed)


if __name__ == "__main__":
    unittest.main()
