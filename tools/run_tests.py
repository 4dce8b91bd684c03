#!/usr/bin/env python3
"""Runs `bazel test` under each of some configs of .bazelrc, and counts the test cases."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def outcome(case):
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "skipped" if case.find("skipped") is not None or case.get("status") == "notrun" else "passed"


def count_run(result):
    """The cases of one run of a test program, which may fail after they have all passed."""
    counts = Counter()
    for output in result.get("testActionOutput", []):
        if output["name"] == "test.xml":
            report = ElementTree.parse(unquote(urlparse(output["uri"]).path))
            counts.update(outcome(case) for case in report.iter("testcase"))
    if result["status"] != "PASSED":
        counts["failed"] = max(counts["failed"], 1)
    return counts


def run_config(config, arguments):
    with tempfile.NamedTemporaryFile("r", encoding="utf-8") as log:
        bazel = subprocess.run(["bazel", "test", f"--config={config}", "--keep_going",
                                f"--build_event_json_file={log.name}", *arguments], check=False)
        events = [json.loads(line) for line in log]
    counts = Counter()
    for event in events:
        if "testResult" in event:
            counts += count_run(event["testResult"])
        elif "completed" in event and not event["completed"].get("success"):
            counts["failed"] += 1  # A target that did not build.
    if bazel.returncode != 0:
        counts["failed"] = max(counts["failed"], 1)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--configs", required=True, help="separated by commas")
    parser.add_argument("arguments", nargs="*", help="targets and flags for Bazel")
    options = parser.parse_args()
    if all(argument.startswith("-") for argument in options.arguments):
        options.arguments.append("//...")
    counts = sum((run_config(c, options.arguments) for c in options.configs.split(",")), Counter())
    if counts["skipped"]:
        print(f"{counts['skipped']} skipped")
    print(f"{counts['passed']} passed, {counts['failed']} failed")
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
