"""Plants faults for the scripts that judge CI."""

import json
import sys
import tempfile
import unittest
from pathlib import Path

import tally

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tools/build"))
import check_deps

LISTING = "# A comment.\nX is not set\n  Slow.* Other.One\nthere is no GPU\n  Gpu.*\n"


class Skips(unittest.TestCase):
    def verdict(self, case, reason, **environment):
        (outcome,) = tally.judged([tally.Outcome("skipped", case, reason)], LISTING, environment)
        return outcome.verdict

    def test_only_a_listed_case_with_its_listed_reason_may_skip(self):
        self.assertEqual(self.verdict("Slow.Large", "X is not set"), "skipped")
        self.assertEqual(self.verdict("Other.Two", "X is not set"), "failed")
        self.assertEqual(self.verdict("Slow.Large", "there is no GPU"), "failed")
        self.assertEqual(self.verdict("Slow.Large", ""), "failed")

    def test_a_variable_that_does_not_reach_the_test_fails(self):
        self.assertEqual(self.verdict("Slow.Large", "X is not set", X="1"), "failed")

    def test_skips_are_read_from_both_kinds_of_log(self):
        log = "test_a (__main__.S.test_a) ... skipped 'no cmake'\ntest_b (__main__.S.test_b) ... FAIL\n"
        outcomes = [("skipped", "S.test_a", "no cmake"), ("failed", "S.test_b", "")]
        self.assertEqual(list(tally.unittest_outcomes(log)), outcomes)
        with tempfile.NamedTemporaryFile("w") as xml:
            xml.write('<r><testcase classname="S" name="A"><skipped message="a.cc:1&#x0A;why&#x0A;"/></testcase>')
            xml.write('<testcase classname="S" name="DISABLED_B" status="notrun"/></r>')
            xml.flush()
            events = json.dumps({"testResult": {"testActionOutput": [{"name": "test.xml", "uri": xml.name}]}})
            self.assertEqual([one.reason for one in tally.bazel_outcomes(events)], ["why", "it is disabled"])


class Dependencies(unittest.TestCase):
    def test_a_header_that_is_reached_only_through_another_target_is_reported(self):
        targets = {
            "//a:a": {"srcs": ["//a:a.cc"], "deps": ["//b:b"]},
            "//b:b": {"hdrs": ["//b:b.h"], "deps": ["//c:c"]},
            "//c:c": {"hdrs": ["//c:c.h"], "deps": []},
        }
        sources = {"a/a.cc": '#include "b/b.h"\n#include "c/c.h"\n', "b/b.h": '#include "c/c.h"\n', "c/c.h": ""}
        faults = list(check_deps.undeclared_includes(targets, sources.get))
        self.assertEqual(faults, ["a/a.cc includes c/c.h, so //a:a must depend on //c:c."])


if __name__ == "__main__":
    unittest.main()
