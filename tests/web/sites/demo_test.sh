#!/usr/bin/env bash
# The demo ends by itself, having drawn two timelines of five parts and the trace of each.
set -euo pipefail
output=$(examples/profile/demo)
echo "$output"
[[ $(grep -cE '^  (user|score|statistics|friends|mails) .* [0-9]+ ms$' <<<"$output") == 10 ]]
[[ $(grep -c '^Critical path: Profile/' <<<"$output") == 2 ]]
grep -q '^examples/profile/site.cc:[0-9]*: Profile/GetScore started only after Profile/GetUserInfo' <<<"$output"
