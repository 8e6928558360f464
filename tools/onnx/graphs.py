"""Makes small ONNX files, and runs files with the command and with ONNX Runtime."""

import json
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from onnx import helper, numpy_helper

ROOT = Path(__file__).resolve().parents[2]
COMMAND = ROOT / "bazel-bin/tools/libreyolo"
Arrays = Mapping[str, Any]


def build(*targets: str) -> None:
    command = [str(ROOT / "bazelw"), "build", "--show_result=0", "//tools:libreyolo", *targets]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)


def command(*words: object, cwd: Path | None = None) -> Any:
    """The command's JSON, with its exit code as `code` and its standard error as `log`."""
    done = subprocess.run([COMMAND, *map(str, words), "--json"], cwd=cwd, capture_output=True, text=True, check=False)
    if done.returncode < 0:
        raise RuntimeError(f"{words} crashed: {done.stderr}")
    return json.loads(done.stdout) | {"code": done.returncode, "log": done.stderr}


def model_of(
    nodes: str, inputs: Arrays, constants: Arrays | None = None, outputs: str = "y", opset: int = 17, **metadata: str
) -> Any:
    """`nodes` is in ONNX's text syntax. The outputs are floats, unless ONNX can infer otherwise."""
    graph = onnx.parser.parse_graph(f"g () => () {{ {nodes} }}")
    for name, array in inputs.items():
        graph.input.append(
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        )
    graph.initializer.extend(numpy_helper.from_array(np.asarray(a), name) for name, a in (constants or {}).items())
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=9)
    types = {
        one.name: one.type.tensor_type.elem_type for one in onnx.shape_inference.infer_shapes(model).graph.value_info
    }
    for name in outputs.split():
        model.graph.output.append(helper.make_tensor_value_info(name, types.get(name) or onnx.TensorProto.FLOAT, None))
    helper.set_model_props(model, metadata)
    return model


def ours(model: Any, inputs: Sequence[Any], *keys: str) -> tuple[Any, list[Any]]:
    """`libreyolo run` on a model or a path: its JSON, and its outputs if it has any."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        path = model if isinstance(model, Path) else folder / "model.onnx"
        if path is not model:
            onnx.save(model, path)
        for i, array in enumerate(inputs):
            np.save(folder / f"in{i}.npy", array)
        listed = ",".join(f"in{i}.npy" for i in range(len(inputs)))
        answer = command("run", f"model={path}", *[f"input={listed}"] * bool(inputs), "out=out", *keys, cwd=folder)
        return answer, [np.load(folder / output["path"]) for output in answer.get("outputs", [])]


def theirs(model: Any, inputs: Sequence[Any]) -> list[Any]:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model if isinstance(model, Path) else model.SerializeToString(), options)
    return list(session.run(None, {port.name: array for port, array in zip(session.get_inputs(), inputs, strict=True)}))


def relative_error(got: Any, want: Any) -> float:
    """The largest difference, as a share of the largest expected value."""
    if got.shape != want.shape or got.dtype != want.dtype:
        return float("inf")
    got, want = got.astype(float), want.astype(float)
    differences = np.abs(np.where(got == want, 0, got - want))
    scale = np.abs(want[np.isfinite(want)]).max(initial=1e-30)
    return float(np.nan_to_num(differences.max(initial=0), nan=np.inf) / scale)
