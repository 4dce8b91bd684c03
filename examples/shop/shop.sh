#!/usr/bin/env bash
# Runs the shop's backends and front end until Ctrl-C. Arguments go to the front end.
set -euo pipefail
exec {backend}< <(exec examples/shop/backend/backend)
backend_pid=$!
exec {bank}< <(exec examples/shop/backend/bank)
trap 'kill $backend_pid $! 2>/dev/null' EXIT
read -r backend_line <&"$backend"
read -r bank_line <&"$bank"
# Bazel's files are links into the checkout. Serving the checkout's own folders lets an edit show.
folder_of() { dirname "$(readlink -f "$1")"; }
examples/shop/frontend --backend="${backend_line##* }" --bank="${bank_line##* }" \
  --folder="$(folder_of examples/shop/shop.sh)" \
  --htmx="$(folder_of ../htmx/node_modules/htmx.org/dist/htmx.min.js)" "$@"
