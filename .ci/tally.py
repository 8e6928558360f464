"""Counts test cases, and prints the last line of CI.

usage: tally.py bazel EVENTS      prints the outcomes of a Bazel run, from its build events
       tally.py unittest LOG      the same from the verbose log of a unittest run
       tally.py report OUTCOMES   sums up such lines, and fails if any case did

An outcome is a line of three fields with tabs between: passed, failed or skipped; the case; and why.
A skip counts as a failure unless allowed_skips.txt lists it.
"""

import json
import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


class Outcome(NamedTuple):
    verdict: str
    case: str
    reason: str = ""


def bazel_outcomes(events: str) -> Iterator[Outcome]:
    for event in map(json.loads, events.splitlines()):
        for output in event.get("testResult", {}).get("testActionOutput", []):
            if output["name"] != "test.xml":
                continue
            for case in ElementTree.parse(unquote(urlparse(output["uri"]).path)).iter("testcase"):
                name = f"{case.get('classname', '')}.{case.get('name')}"
                skip = case.find("skipped")
                if case.find("failure") is not None or case.find("error") is not None:
                    yield Outcome("failed", name)
                elif skip is not None:  # GoogleTest puts the file and line first.
                    yield Outcome("skipped", name, skip.get("message", "").strip().split("\n")[-1])
                elif case.get("status") == "notrun":
                    yield Outcome("skipped", name, "it is disabled")
                else:
                    yield Outcome("passed", name)


def unittest_outcomes(log: str) -> Iterator[Outcome]:
    for match in re.finditer(r"^(\w+) \((?:__main__\.)?(\w+)\S*\) \.\.\. (\w+)(?: '(.*)')?", log, re.MULTILINE):
        method, suite, word, reason = match.groups("")
        yield Outcome({"ok": "passed", "skipped": "skipped"}.get(word, "failed"), f"{suite}.{method}", reason)


def allowed_skips(listing: str) -> set[tuple[str, str]]:
    """Returns pairs of a reason and a pattern of cases. Patterns are indented below their reason."""
    pairs = set()
    reason = ""
    for line in listing.splitlines():
        if line.startswith(" "):
            pairs |= {(reason, pattern) for pattern in line.split()}
        elif line and not line.startswith("#"):
            reason = line
    return pairs


def judged(outcomes: Iterable[Outcome], listing: str, environment: Mapping[str, str]) -> Iterator[Outcome]:
    allowed = allowed_skips(listing)
    for outcome in outcomes:
        verdict, case, reason = outcome
        if verdict != "skipped":
            yield outcome
        elif not any(reason == listed and fnmatchcase(case, pattern) for listed, pattern in allowed):
            yield Outcome("failed", case, f"skipped, but allowed_skips.txt does not list this reason: {reason}")
        elif reason.endswith(" is not set") and environment.get(reason.split()[0]):
            yield Outcome("failed", case, f"skipped, since {reason.split()[0]} did not reach the test")
        else:
            yield outcome


def report(outcomes: list[Outcome]) -> int:
    for verdict, case, reason in outcomes:
        if verdict == "failed":
            print("failed", case, reason)
    for reason, count in Counter(one.reason for one in outcomes if one.verdict == "skipped").most_common():
        print(f"{count} skipped: {reason}")
    counts = Counter(one.verdict for one in outcomes)
    print(f"{counts['passed']} passed, {counts['failed']} failed")
    return int(counts["failed"] > 0 or not outcomes)


def main(command: str, path: str) -> int:
    text = Path(path).read_text()
    if command == "report":
        return report([Outcome(*line.split("\t")) for line in text.splitlines()])
    outcomes = bazel_outcomes(text) if command == "bazel" else unittest_outcomes(text)
    for outcome in judged(outcomes, Path(__file__).with_name("allowed_skips.txt").read_text(), os.environ):
        print(*outcome, sep="\t")
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
