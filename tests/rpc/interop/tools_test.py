#!/usr/bin/env python3
"""RPCs from grpcurl, curl, nghttp and h2load, in plaintext and over TLS."""

import base64
import gzip
import json
import tempfile
import unittest

from peers import ca_file, run, server

SERVICE = "grpc.testing.TestService"
GRPC_HEADERS = ["-H", "content-type: application/grpc", "-H", "te: trailers"]
# A SimpleRequest for 100 bytes, and a StreamingOutputCallRequest for 100,000, each with its prefix.
UNARY_REQUEST = bytes.fromhex("0000000002 1064")
STREAM_REQUEST = bytes.fromhex("0000000006 1204 08a08d06")


def size_of(reply):
    return len(base64.b64decode(reply["payload"]["body"]))


class Plaintext(unittest.TestCase):
    tls = False

    def url(self, method):
        return f"{'https' if self.tls else 'http'}://{server(self.tls)}/{SERVICE}/{method}"

    def grpcurl(self, *words, data="", status=0):
        security = ["-cacert", ca_file()] if self.tls else ["-plaintext"]
        return run("grpcurl", "-connect-timeout", "100", *security, *(["-d", data] if data else []),
                   server(self.tls), *words, status=status)

    def curl(self, method, *flags, body=b"{}"):
        """The HTTP status and the JSON of a Connect call, which both versions of HTTP must agree on."""
        outputs = {
            run("curl", "-qsS", "--cacert", ca_file(), version, "-w", "%{http_code}", "--data-binary", "@-",
                "-H", "Content-Type: application/json", *flags, self.url(method), stdin=body)
            for version in ["--http1.1", "--http2" if self.tls else "--http2-prior-knowledge"]}
        self.assertEqual(len(outputs), 1, outputs)
        output = outputs.pop()
        return int(output[-3:]), json.loads(output[:-3])

    def file_with(self, content):
        file = self.enterContext(tempfile.NamedTemporaryFile())
        file.write(content)
        file.flush()
        return file.name

    def test_grpcurl_lists_and_describes_what_is_served(self):
        self.assertEqual(self.grpcurl("list").split(), [
            "grpc.health.v1.Health", "grpc.reflection.v1.ServerReflection",
            "grpc.reflection.v1alpha.ServerReflection", SERVICE])
        self.assertIn("rpc FullDuplexCall ( stream .grpc.testing.", self.grpcurl("describe"))
        self.assertIn("int32 response_size = 2;", self.grpcurl("describe", "grpc.testing.SimpleRequest"))
        self.assertIn("Symbol not found", self.grpcurl("describe", "no.Such", status=1))

    def test_grpcurl_calls_by_reflection(self):
        reply = self.grpcurl(SERVICE + "/UnaryCall", data='{"response_size": 7}')
        self.assertEqual(size_of(json.loads(reply)), 7)
        total = self.grpcurl(SERVICE + "/StreamingInputCall", data='{"payload": {"body": "AAAA"}}' * 2)
        self.assertEqual(json.loads(total), {"aggregatedPayloadSize": 6})
        self.assertEqual(json.loads(self.grpcurl("grpc.health.v1.Health/Check")), {"status": "SERVING"})

    def test_grpcurl_shows_a_rich_error(self):
        request = '{"response_status": {"code": 5, "message": "no tea"}, "payload": {"body": "AAAA"}}'
        self.assertRegex(self.grpcurl(SERVICE + "/UnaryCall", data=request, status=64 + 5),
                         r'(?s)Code: NotFound\s+Message: no tea.*grpc.testing.Payload.*"AAAA"')

    def test_curl_calls_in_json_with_gzip_both_ways(self):
        request = b'{"responseSize": 50000, "expect_compressed": {"value": true}, "newField": 1}'
        status, reply = self.curl("UnaryCall", "--compressed", "-H", "Content-Encoding: gzip",
                                  body=gzip.compress(request))
        self.assertEqual((status, size_of(reply)), (200, 50000))

    def test_curl_is_told_what_is_wrong(self):
        for method, body, expected, cause in [
            ("UnaryCall", b'{"responseStatus": {"code": 7, "message": "no"}}', (403, "permission_denied"), "no"),
            ("UnaryCall", b'{"responseSize": "many"}', (400, "invalid_argument"), "(?i)response_?size"),
            ("UnaryCall", b" " * (2 << 20), (429, "resource_exhausted"), "1048576"),
        ]:
            with self.subTest(expected):
                status, error = self.curl(method, body=body)
                self.assertEqual((status, error["code"]), expected)
                self.assertRegex(error["message"], cause)

    def test_nghttp_gets_a_stream_and_its_trailers_through_a_small_window(self):
        output = run("nghttp", "-nvy", "--window-bits=10", "--padding=200", *GRPC_HEADERS,
                     "-d", self.file_with(STREAM_REQUEST), self.url("StreamingOutputCall"))
        self.assertRegex(output, r"(?s):status: 200.*recv DATA.*grpc-status: 0")

    def test_h2load_gets_every_reply(self):
        output = run("h2load", "-n", "1000", "-c", "4", "-m", "50", *GRPC_HEADERS,
                     "-d", self.file_with(UNARY_REQUEST), self.url("UnaryCall"))
        self.assertIn("1000 succeeded, 0 failed", output)
        # A failed call is a 200 too, but has no reply: 100 bytes, 4 of fields and 5 of prefix.
        self.assertIn("(109000) data", output)


class Tls(Plaintext):
    tls = True


if __name__ == "__main__":
    unittest.main()
