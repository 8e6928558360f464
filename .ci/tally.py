"""Counts the test cases of a Bazel run from its build events, and prints the last line of CI."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def outcomes(events: Path) -> Iterator[tuple[str, str]]:
    """Yields "passed", "failed" or "skipped" with the name of each test case."""
    for event in map(json.loads, events.read_text().splitlines()):
        for output in event.get("testResult", {}).get("testActionOutput", []):
            if output["name"] != "test.xml":
                continue
            for case in ElementTree.parse(unquote(urlparse(output["uri"]).path)).iter("testcase"):
                tags = {child.tag for child in case}
                outcome = "skipped" if "skipped" in tags else "passed"
                name = f"{case.get('classname', '')}.{case.get('name')}"
                yield "failed" if tags & {"failure", "error"} else outcome, name


def main(command: str, path: str, *steps: str) -> int:
    if command == "count":
        for outcome, name in outcomes(Path(path)):
            print(outcome, name)
        return 0
    lines = Path(path).read_text().splitlines()
    if command == "unittest":
        for match in filter(None, (re.match(r"\w+ \((\S+)\) \.\.\. (\w+)", line) for line in lines)):
            print({"ok": "passed", "skipped": "skipped"}.get(match[2], "failed"), match[1])
        return 0
    # A step can fail with no failed case, as when a test does not compile.
    lines += [f"failed step {step.split('=')[0]}" for step in steps if not step.endswith("=0")]
    for line in lines:
        if line.startswith("failed"):
            print(line)
    counts = Counter(line.split()[0] for line in lines)
    print(f"{counts['skipped']} skipped")
    print(f"{counts['passed']} passed, {counts['failed']} failed")
    return int(counts["failed"] > 0 or counts["passed"] == 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
