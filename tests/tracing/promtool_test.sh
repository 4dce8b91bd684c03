#!/usr/bin/env bash
# Prometheus's own checker accepts the metrics, once the tests of them have filled every kind.
set -euo pipefail
export METRICS_FILE=$TEST_TMPDIR/metrics.txt
env -u XML_OUTPUT_FILE tests/tracing/metrics_test
[[ $(grep -c '^# TYPE fanout_' "$METRICS_FILE") -ge 12 ]]
promtool check metrics <"$METRICS_FILE"
