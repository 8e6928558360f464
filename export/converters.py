"""Drives each vendor's converter and runtime. The library holds this text and starts Python on it.

usage: converters.py convert|run FOLDER      FOLDER/job.json says what to do; FOLDER/reply.json answers.
"""

import ctypes
import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

Json = dict[str, Any]
MISSING_PACKAGE = 3
PR_SET_PDEATHSIG = 1

sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # It would report usage over the network.


def convert_openvino(job: Json) -> Json:
    import openvino

    model = openvino.Core().read_model(job["source"])
    openvino.save_model(model, Path(job["target"], "model.xml"), compress_to_fp16=job["half"])
    return {}


def run_openvino(job: Json, images: Any) -> list[Any]:
    import openvino

    model = openvino.Core().compile_model(Path(job["target"], "model.xml"), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return list(model(images).values())


def convert_ncnn(job: Json) -> Json:
    program = metadata.distribution("pnnx").locate_file("pnnx/pnnx")
    metadata.version("ncnn")
    subprocess.run([str(program), job["source"], "fp16=0"], check=True)
    os.mkdir(job["target"])
    for part in ("param", "bin"):
        shutil.move(Path(job["source"]).with_suffix(f".ncnn.{part}"), Path(job["target"], f"model.ncnn.{part}"))
    return {}


def run_ncnn(job: Json, images: Any) -> list[Any]:
    import ncnn

    net = ncnn.Net()
    for option in ("fp16_arithmetic", "fp16_packed", "fp16_storage", "bf16_storage"):
        setattr(net.opt, f"use_{option}", False)
    if net.load_param(f"{job['target']}/model.ncnn.param") or net.load_model(f"{job['target']}/model.ncnn.bin"):
        sys.exit("ncnn cannot load what pnnx wrote")
    extractor = net.create_extractor()
    extractor.input(net.input_names()[0], ncnn.Mat(images[0]).clone())
    return [extractor.extract(name)[1].numpy()[None].copy() for name in net.output_names()]


def convert_mnn(job: Json) -> Json:
    metadata.version("MNN")
    import _tools  # MNN's own command wraps this, and reports usage over the network.

    _tools.mnnconvert(["mnnconvert", "-f", "ONNX", "--modelFile", job["source"], "--MNNModel", job["target"]])
    return {
        "format": "mnn",
        "mnn_version": metadata.version("MNN"),
        "mnn_backend": "cpu",
        "mnn_input_names": [job["input"]],
        "mnn_output_names": job["outputs"],
        "mnn_input_shape": job["shape"],
        "mnn_batch": job["shape"][0],
    }


def run_mnn(job: Json, images: Any) -> list[Any]:
    from MNN import expr, nn

    net = nn.load_module_from_file(job["target"], [job["input"]], job["outputs"])
    outputs = net.forward([expr.const(images, job["shape"], expr.NCHW)])
    converted = [expr.convert(output, expr.NCHW) for output in outputs]
    return [output.read().copy() for output in converted]


def convert_executorch(job: Json) -> Json:
    import torch
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import to_edge_transform_and_lower
    from torch.fx.experimental.proxy_tensor import make_fx

    # torch.export does not take TorchScript, so its operators are recorded from one run.
    script, example = torch.jit.load(job["source"]), torch.zeros(job["shape"])
    with torch.no_grad(), torch.jit.optimized_execution(False):
        recorded = make_fx(lambda images: script(images))(example)
    aten = torch.ops.aten
    for node in recorded.graph.nodes:  # ExecuTorch knows these by other names.
        if node.target == aten._convolution.default:
            node.target, node.args = aten.convolution.default, node.args[:9]
        elif node.target == aten.upsample_nearest2d.default:
            node.target, node.args = aten.upsample_nearest2d.vec, (*node.args[:2], None)
        elif node.target == aten.sort.stable:  # Always along the last axis, and descending.
            scores = node.args[0]
            node.target, node.args, node.kwargs = aten.topk.default, (scores, scores.meta["val"].shape[-1]), {}
    recorded.recompile()
    for name, buffer in list(recorded.named_buffers()):
        delattr(recorded, name)
        recorded.register_parameter(name, torch.nn.Parameter(buffer.contiguous(), requires_grad=False))
    edge = to_edge_transform_and_lower(torch.export.export(recorded, (example,)), partitioner=[XnnpackPartitioner()])
    program = edge.to_executorch()
    Path(job["target"]).write_bytes(program.buffer)
    return {
        "executorch_version": metadata.version("executorch"),
        "executorch_delegate": "xnnpack",
        "executorch_delegate_partitions": len(program.executorch_program.execution_plan[0].delegates),
    }


def run_executorch(job: Json, images: Any) -> list[Any]:
    import torch
    from executorch.runtime import Runtime

    program = Runtime.get().load_program(job["target"])
    return [output.numpy() for output in program.load_method("forward").execute([torch.from_numpy(images)])]


def convert_tensorrt(job: Json) -> Json:
    import tensorrt

    logger = tensorrt.Logger(tensorrt.Logger.WARNING)
    builder = tensorrt.Builder(logger)
    # The ONNX file already says which layers are fp16.
    network = builder.create_network(1 << int(tensorrt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = tensorrt.OnnxParser(network, logger)
    if not parser.parse_from_file(job["source"]):
        sys.exit(str(parser.get_error(0)))
    config = builder.create_builder_config()
    batches = {"trt_min_batch": 1, "trt_opt_batch": 1, "trt_max_batch": 8} if job["dynamic"] else {}
    if batches:
        profile = builder.create_optimization_profile()
        profile.set_shape(job["input"], *([batch, *job["shape"][1:]] for batch in batches.values()))
        config.add_optimization_profile(profile)
    engine = builder.build_serialized_network(network, config)
    if engine is None:
        sys.exit("TensorRT could not build the engine")
    Path(job["target"]).write_bytes(bytes(engine))
    return batches


def convert_coreml(job: Json) -> Json:
    import coremltools
    import torch

    script = torch.jit.load(job["source"])
    for node in script.graph.findAllNodes("aten::sort"):
        node.removeInput(1)  # Core ML's sort has no argument that asks for a stable order.
    model = coremltools.convert(
        script,
        inputs=[coremltools.TensorType(job["input"], job["shape"])],
        outputs=[coremltools.TensorType(name) for name in job["outputs"]],
        compute_precision=coremltools.precision.FLOAT16 if job["half"] else coremltools.precision.FLOAT32,
        minimum_deployment_target=coremltools.target.iOS15,
        skip_model_load=True,
    )
    for key, value in job["metadata"].items():
        model.user_defined_metadata[key] = value if isinstance(value, str) else json.dumps(value)
    model.save(job["target"])
    return {}


def run(job: Json, runner: Callable[[Json, Any], list[Any]]) -> Json:
    """Reads one image as [height, width, 3], and writes the outputs for it one after another."""
    import numpy

    batch, _, height, width = job["shape"]
    image = numpy.fromfile("input.bin", "float32").reshape(1, height, width, 3).transpose(0, 3, 1, 2)
    outputs = [output[:1].astype("float32") for output in runner(job, numpy.ascontiguousarray(image.repeat(batch, 0)))]
    Path("outputs.bin").write_bytes(b"".join(output.tobytes() for output in outputs))
    return {"shapes": [output.shape for output in outputs]}


def main(action: str, folder: str) -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)  # An interrupted export takes this process with it.
    os.chdir(folder)
    job = json.loads(Path("job.json").read_bytes())
    function = globals()[f"{action}_{job['format']}"]
    try:
        reply = function(job) if action == "convert" else run(job, function)
    except ModuleNotFoundError as error:
        print(error)
        sys.exit(MISSING_PACKAGE)
    except Exception as error:  # The library reports the last line, and many errors end in general advice.
        sys.exit(" ".join(f"{type(error).__name__}: {error}".split()))
    Path("reply.json").write_text(json.dumps(reply))


if __name__ == "__main__":
    main(*sys.argv[1:])
