"""Starts the interop server, and runs clients. All that it starts ends with the test program."""

import functools
import os
import subprocess
import tempfile

FOLDER = "tests/rpc/interop/"
SERVER = FOLDER + "server"
# Clients must reach loopback directly.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}


@functools.cache
def certificates():
    folder = tempfile.mkdtemp(dir=os.environ.get("TEST_TMPDIR"))
    subprocess.run(["tests/support/make_certificate.sh", folder], check=True)
    return folder


def ca_file():
    return certificates() + "/ca.pem"


_processes = []


def _start(*command, tls):
    command = ["setpriv", "--pdeathsig=KILL", *command, *([certificates()] if tls else [])]
    _processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    return _processes[-1].stdout.readline().split()[-1]


@functools.cache
def server(tls):
    """The address of the server."""
    return _start(SERVER, tls=tls)


@functools.cache
def nginx():
    """The address of an nginx that takes TLS, and passes calls to the server in plaintext."""
    directives = ("client_max_body_size 0; keepalive_requests 100000; "
                  f"location / {{ grpc_pass {server(False)}; }}")
    return _start("python3", "tests/interop/servers/nginx.py", "http2", directives, tls=True)


def run(*command, stdin=b"", status=0):
    """The output of a command, which must exit with `status`. Its errors are part of it."""
    result = subprocess.run(command, input=stdin, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                            env=ENVIRONMENT, timeout=200, check=False)
    output = result.stdout.decode(errors="backslashreplace")
    if result.returncode != status:
        raise AssertionError(f"{' '.join(command)} exited with {result.returncode}:\n{output[-4000:]}")
    return output
