#!/bin/sh
# make_certificate.sh FOLDER: writes a fresh authority (ca.pem) there, and a certificate that it
# signed for localhost and 127.0.0.1 (server.pem, server.key).
set -eu
cd "$1"
issue() {
  log=$(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2 "$@" 2>&1) ||
    { echo "$log" >&2; exit 1; }
}
issue -subj /CN=authority -keyout ca.key -out ca.pem
issue -subj /CN=localhost -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
  -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost,IP:127.0.0.1
