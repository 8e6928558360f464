"""ONNX's own tests of single operators, for every operator and element type that docs/onnx.md claims."""

import copy
import os
import re
import unittest
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
from graphs import ROOT, build, ours
from onnx.backend.test.case.node import collect_testcases

MANUAL = (ROOT / "docs/onnx.md").read_text()
CLAIMED = set(re.findall(r"`([\w.]+)`", re.search(r"## Operators\n\n(.*?)\n\n", MANUAL, re.S)[1]))
TYPES = {np.dtype(name) for name in "f4 f2 i1 i2 i4 i8 u1 u2 u4 u8 ?".split()}
# The forms of those operators that the manual leaves to ONNX Runtime.
LEFT_OUT = re.compile(
    r"training|tf_crop_and_resize|with_argmax|convtranspose_3d|gridsample_volumetric|_blocked"
    r"|einsum_(batch_diagonal|inner_prod|scalar)|^test_if|affine_grid|^test_identity_(opt|sequence)"
)


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def is_claimed(case):
    graph = case.model.graph
    if any(node.op_type not in CLAIMED or node.domain for node in graph.node) or LEFT_OUT.search(case.name):
        return False
    if not all(port.type.HasField("tensor_type") for port in (*graph.input, *graph.output)):
        return False
    inputs, outputs = case.data_sets[0]
    return case.model.opset_import[0].version >= 9 and all(as_array(a).dtype in TYPES for a in (*inputs, *outputs))


def problem_with(case, free):
    """Runs a case with only its first `free` inputs left as inputs."""
    inputs, wanted = ([as_array(one) for one in group] for group in case.data_sets[0])
    model = copy.deepcopy(case.model)
    for port, array in list(zip(model.graph.input, inputs, strict=True))[free:]:
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, port.name))
    answer, outputs = ours(model, inputs[:free], "threads=1")
    if answer.get("backend") != "cpu":
        return f"{case.name}, {free} free: {answer.get('message') or answer['log']}"
    for got, want in zip(outputs, wanted, strict=True):
        same = got.shape == want.shape and got.dtype == want.dtype
        # A result in fp16 was rounded at each step, and ours only once.
        rtol, atol = (4e-3, 1e-3) if want.dtype == np.float16 else (case.rtol, max(case.atol, 1e-6))
        if not same or not np.allclose(got, want, *((rtol, atol) if want.dtype.kind == "f" else (0, 0)), True):
            return f"{case.name}, {free} free: {got.dtype} {got.shape} {got.ravel()[:6]}, not {want.ravel()[:6]}"
    return None


class Nodes(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        build()
        with warnings.catch_warnings(action="ignore"):
            cls.cases = [case for case in collect_testcases(None) if is_claimed(case)]

    def test_every_case_passes_with_free_and_with_constant_operands(self):
        runs = [(case, free) for case in self.cases for free in {0, 1, len(case.model.graph.input)}]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            problems = [problem for problem in pool.map(lambda run: problem_with(*run), runs) if problem]
        self.assertFalse(problems, "\n".join(["", *problems]))

    def test_the_manual_gives_the_count_and_the_operators(self):
        self.assertIn(f"{len(self.cases):,} of ONNX's own", MANUAL)
        rules = "".join(path.read_text() for path in (ROOT / "importers/onnx").glob("*_rules.cc"))
        tables = "".join(re.findall(r"constexpr Rule k.*?\n};", rules, re.S))
        self.assertEqual(CLAIMED, {"If", *re.findall(r'(?:\{|LY_\w+\()\s*"([\w.]+)"', tables)})


if __name__ == "__main__":
    unittest.main()
