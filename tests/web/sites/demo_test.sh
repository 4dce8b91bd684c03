#!/usr/bin/env bash
# The demo ends by itself, having drawn two timelines of five parts.
set -euo pipefail
output=$(examples/profile/demo)
echo "$output"
[[ $(grep -cE '^  (user|score|statistics|friends|mails) .* [0-9]+ ms$' <<<"$output") == 10 ]]
