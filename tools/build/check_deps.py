"""Fails if a C++ file includes a header of ours that no direct dependency of its target provides.

usage: bazel query --output=streamed_jsonproto 'kind("cc_.*", //...)' | check_deps.py
"""

import json
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

Targets = dict[str, dict[str, list[str]]]  # By label: the attributes that hold lists.


def read_targets(rules: list[dict[str, Any]]) -> Targets:
    return {
        rule["name"]: {attribute["name"]: attribute.get("stringListValue", []) for attribute in rule["attribute"]}
        for rule in rules
    }


def paths_in(target: dict[str, list[str]], *attributes: str) -> set[str]:
    labels = (label for attribute in attributes for label in target.get(attribute, []))
    return {label.removeprefix("//").replace(":", "/").lstrip("/") for label in labels}


def undeclared_includes(targets: Targets, read: Callable[[str], str]) -> Iterator[str]:
    # These only hand a library its own sources.
    targets = {label: target for label, target in targets.items() if not label.endswith("_unity_sources")}
    headers = {label: paths_in(target, "hdrs", "textual_hdrs") for label, target in targets.items()}
    ours = set().union(*headers.values())
    for label, target in targets.items():
        # A release's callers may include what its public headers included.
        if "deps" not in target or label.startswith("//compatibility/"):
            continue
        own = paths_in(target, "srcs", "hdrs", "textual_hdrs")
        dependencies = target["deps"] + target.get("implementation_deps", [])
        declared = own.union(*(headers.get(dependency, set()) for dependency in dependencies))
        for path in sorted(own):
            for header in re.findall(r'^#include "(.*)"', read(path), re.MULTILINE):
                if header in ours and header not in declared:
                    owners = " or ".join(owner for owner in headers if header in headers[owner])
                    yield f"{path} includes {header}, so {label} must depend on {owners}."


def read_source(path: str) -> str:
    return Path(path).read_text() if path.endswith((".c", ".cc", ".h")) and Path(path).is_file() else ""


if __name__ == "__main__":
    found = read_targets([json.loads(line)["rule"] for line in sys.stdin])
    sys.exit("\n".join(undeclared_includes(found, read_source)) or (0 if found else "The query gave no targets."))
