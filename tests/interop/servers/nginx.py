#!/usr/bin/env python3
"""nginx.py LISTEN_OPTIONS DIRECTIVES [CERTIFICATES]: runs nginx, with one server on a free port."""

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
events {{ worker_connections 4096; }}
http {{
  access_log off;
  client_body_temp_path .;
  proxy_temp_path .;
  fastcgi_temp_path .;
  uwsgi_temp_path .;
  scgi_temp_path .;
  server {{
    listen 127.0.0.1:{port} backlog=4096 {options} {tls};
    {directives}
  }}
}}
"""


def accepts_connections(address):
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0


def main(options, directives, certificates=None):
    # nginx cannot tell which port it was given. This socket keeps one free for it, and never listens.
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    address = reservation.getsockname()
    tls = certificates and (f"ssl; ssl_certificate {certificates}/server.pem; "
                            f"ssl_certificate_key {certificates}/server.key")
    folder = Path(tempfile.mkdtemp(dir=os.environ.get("TEST_TMPDIR")))
    (folder / "nginx.conf").write_text(
        CONFIG.format(port=address[1], options=options, tls=tls or "", directives=directives))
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
