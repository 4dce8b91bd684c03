#!/usr/bin/env python3
"""nginx.py BACKEND_PORT [CERTIFICATES]: runs nginx, passing gRPC to a plaintext backend."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CONFIG = """
daemon off;
master_process off;
user root;  # Ignored unless run by root, who in a sandbox cannot give folders to another user.
pid nginx.pid;
events {{}}
http {{
  access_log off;
  client_body_temp_path .;
  proxy_temp_path .;
  fastcgi_temp_path .;
  uwsgi_temp_path .;
  scgi_temp_path .;
  server {{
    listen 127.0.0.1:{port} http2 {tls};
    location / {{ grpc_pass 127.0.0.1:{backend}; }}
  }}
}}
"""


def accepts_connections(address):
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0


def main(backend, certificates=None):
    # nginx cannot tell which port it was given. This socket keeps one free for it, and never listens.
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    address = reservation.getsockname()
    tls = certificates and (f"ssl; ssl_certificate {certificates}/server.pem; "
                            f"ssl_certificate_key {certificates}/server.key")
    folder = Path(tempfile.mkdtemp(dir=os.environ["TEST_TMPDIR"]))
    (folder / "nginx.conf").write_text(CONFIG.format(port=address[1], tls=tls or "", backend=backend))
    nginx = subprocess.Popen(
        ["setpriv", "--pdeathsig=KILL", "nginx", "-e", "stderr", "-p", folder, "-c", "nginx.conf"],
        env={"PATH": os.environ["PATH"] + ":/usr/sbin"})
    while nginx.poll() is None and not accepts_connections(address):
        time.sleep(0.01)
    if nginx.poll() is None:
        print(f"listening on 127.0.0.1:{address[1]}", flush=True)
    sys.exit(nginx.wait())


if __name__ == "__main__":
    main(*sys.argv[1:])
