#!/usr/bin/env bash
# Runs the shop's backends and front end until Ctrl-C. Arguments go to the front end.
set -euo pipefail
coproc backend { exec examples/shop/backend/backend; }
trap 'kill "$backend_PID" 2>/dev/null' EXIT
read -r line <&"${backend[0]}"
examples/shop/frontend --backend="${line##* }" "$@"
