#!/usr/bin/env python3
"""Times our forward pass and the peers' in alternating rounds, and prints a table.

It builds the command and installs the peers into the cache. A model is a checkpoint's path, or
FAMILY-SIZE for seeded weights. The peers run our ONNX export of it, unless --onnx names a folder
with a file of the same stem. With --recipe, ours is quantized so and OpenVINO's by NNCF, each on
one image, which serves for timing only. On 64-bit Arm, ncnn takes OpenVINO's place.
"""

import argparse
import importlib
import json
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
COMMAND = ROOT / "bazel-bin/tools/libreyolo"
SAMPLE_PHOTO = "docs/sample.jpg"
ON_ARM = platform.machine() == "aarch64"
PACKAGES = ["onnxruntime==1.32.0", *(["ncnn", "pnnx"] if ON_ARM else ["openvino==2026.5.1", "nncf==3.4.0"])]
MODELS = ["yolox-n", "yolo9-t", "yolo9-s", "deimv2-atto", "dfine-n", "rfdetr-n", "rtdetr-r18"]
TITLES = {"libreyolo": "LibreYOLO", "onnxruntime": "ONNX Runtime", "openvino": "OpenVINO", "ncnn": "ncnn"}
Rounds = dict[str, list[float]]


def peers_python(more: Sequence[str] = ()) -> Path:
    sys.path.insert(0, str(ROOT / "third_party/conda"))
    from install import cache_dir

    folder: Path = cache_dir() / "peers"
    if not (folder / "bin/pip").exists():
        venv.create(folder, with_pip=True)
    subprocess.run(
        [folder / "bin/pip", "install", "--quiet", "--disable-pip-version-check", *PACKAGES, *more], check=True
    )
    return folder / "bin/python"


def import_openvino() -> Any:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # It would report usage over the network.
    os.environ["NNCF_CI"] = "1"  # So would NNCF.
    return importlib.import_module("openvino")


def quantize_with_nncf(graph: Path) -> None:
    """Writes the quantized model beside the graph."""
    import numpy

    openvino, nncf = import_openvino(), importlib.import_module("nncf")
    model = openvino.Core().read_model(graph)
    images = numpy.random.default_rng(0).random(list(model.input().shape), dtype="float32")
    # NNCF's advice for a network that is mostly a transformer.
    kind = nncf.ModelType.TRANSFORMER if "rfdetr" in graph.name.lower() else None
    model = nncf.quantize(model, nncf.Dataset([images]), subset_size=1, model_type=kind)
    openvino.save_model(model, graph.with_suffix(".xml"), compress_to_fp16=False)


def load_ncnn(folder: Path, threads: int, half: bool) -> Callable[[], object]:
    """`folder` is our ncnn export. ncnn computes in fp16 unless it is told not to."""
    import ncnn
    import numpy

    net = ncnn.Net()
    net.opt.num_threads = threads
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = half
    net.load_param(str(next(folder.glob("*.param"))))
    net.load_model(str(next(folder.glob("*.bin"))))
    side = json.loads(subprocess.check_output([COMMAND, "metadata", f"path={folder}", "--json"]))["metadata"]["imgsz"]
    image = numpy.random.default_rng(0).random((3, side, side), dtype="float32")

    def run() -> object:
        extractor = net.create_extractor()
        extractor.input(net.input_names()[0], ncnn.Mat(image))
        return [extractor.extract(name) for name in net.output_names()]

    return run


def load_peer(peer: str, graph: str, threads: int, half: bool) -> Callable[[], object]:
    import numpy

    random = numpy.random.default_rng(0)
    if peer == "onnxruntime":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(graph, options)
        feed = {port.name: random.random(port.shape, dtype="float32") for port in session.get_inputs()}
        return lambda: session.run(None, feed)
    if peer == "ncnn":
        return load_ncnn(Path(graph), threads, half)
    config: dict[str, object] = {"INFERENCE_NUM_THREADS": threads, "ENABLE_HYPER_THREADING": True}
    if not graph.endswith(".xml"):  # Around a quantized model's layers, its users leave the default.
        config["INFERENCE_PRECISION_HINT"] = "bf16" if half else "f32"
    model = import_openvino().Core().compile_model(graph, "CPU", config)
    request, images = model.create_infer_request(), random.random(list(model.input().shape), dtype="float32")
    return lambda: request.infer([images], share_inputs=True, share_outputs=True)


def time_peer(args: argparse.Namespace) -> None:
    """Runs in a process of its own, so that no idle thread pool spins against another."""
    run = load_peer(args.peer, args.models[0], args.threads, args.half)
    run()
    times: list[float] = []
    while len(times) < 5 or sum(times) < 1e3 * args.seconds:
        start = time.perf_counter()
        run()
        times.append(1e3 * (time.perf_counter() - start))
    print(json.dumps({"forward_ms": statistics.median(times)}))


def run_quietly(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def measure(model: str, python: Path, args: argparse.Namespace, folder: Path) -> Rounds:
    checkpoint = Path(model)
    if not checkpoint.is_file():
        checkpoint = folder / f"{model}.pt"
        subprocess.run([ROOT / "bazel-bin/tools/peers/seeded_checkpoint", *model.split("-"), checkpoint], check=True)
    graph = folder / f"{checkpoint.stem}.onnx"
    if args.onnx:
        shutil.copy(args.onnx / graph.name, graph)
    else:
        run_quietly(COMMAND, "export", f"model={checkpoint}", f"out={graph}")
    graphs = dict.fromkeys(args.peers, graph)
    if "ncnn" in graphs:
        graphs["ncnn"] = folder / "model_ncnn"
        export: list[str | Path] = [COMMAND, "export", f"model={checkpoint}", "format=ncnn", f"out={graphs['ncnn']}"]
        if subprocess.run(
            export, env=os.environ | {"LIBREYOLO_PYTHON": str(python)}, stdout=subprocess.DEVNULL
        ).returncode:
            del graphs["ncnn"]  # It lacks operators of the DETR families, as the export has just said.
    if args.recipe:
        shutil.copy(ROOT / SAMPLE_PHOTO, folder)
        quantized = folder / "quantized.pt"
        run_quietly(
            COMMAND,
            "quantize",
            f"model={checkpoint}",
            f"recipe={args.recipe}",
            f"calib={folder}",
            f"out={quantized}",
            "--quiet",
        )
        checkpoint = quantized
        if "openvino" in graphs:
            run_quietly(python, __file__, graph, "--peer=nncf")
            graphs["openvino"] = graph.with_suffix(".xml")
        if "onnxruntime" in graphs:
            graphs["onnxruntime"] = folder / "quantized.onnx"
            run_quietly(COMMAND, "export", f"model={quantized}", f"out={graphs['onnxruntime']}")
    shared = [f"--threads={args.threads}", f"--seconds={args.seconds}", *["--half"] * args.half]
    commands = {"libreyolo": [str(COMMAND), "bench", f"model={checkpoint}", "--json", *shared]}
    for peer, file in graphs.items():
        commands[peer] = [str(python), __file__, str(file), f"--peer={peer}", *shared]
    held = {"LIBREYOLO_MAX_ISA": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2"} if args.avx2 else {}
    rounds: Rounds = {side: [] for side in commands}
    for _ in range(args.rounds):
        for side, command in commands.items():
            rounds[side].append(json.loads(subprocess.check_output(command, env=os.environ | held))["forward_ms"])
    return rounds


def ratio(rounds: Rounds) -> float:
    ours, *peers = map(statistics.median, rounds.values())
    return float(min(peers) / ours)


def chart(results: dict[str, Rounds]) -> str:
    """Bars of each side's speed, with the faster peer's as 1."""
    colours = dict(zip(next(iter(results.values())), ["#1a66cc", "#aaaaaa", "#666666", "#333333"], strict=False))
    unit = 440 / max(1, *map(ratio, results.values()))
    parts = [
        f'<text x="{110 + 150 * i}" y="20" fill="{colours[s]}">■ {TITLES[s]}</text>' for i, s in enumerate(colours)
    ]
    y = 36
    for model, rounds in results.items():
        parts.append(f'<text x="8" y="{y + 24}">{model}</text>')
        best = min(map(statistics.median, list(rounds.values())[1:]))
        for side, times in rounds.items():
            ms = statistics.median(times)
            width = round(unit * best / ms)
            parts.append(f'<rect x="110" y="{y}" width="{width}" height="12" fill="{colours[side]}"/>')
            parts.append(f'<text x="{115 + width}" y="{y + 10}" font-size="11">{best / ms:.2f}x, {ms:.1f} ms</text>')
            y += 14
        y += 10
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="660" height="{y}" font-family="sans-serif" font-size="13">'
    return "\n".join([head, '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1, help="for each side and round")
    parser.add_argument("--half", action="store_true", help="16 bits on both sides, where the peer has them")
    parser.add_argument("--peers", nargs="+", choices=list(TITLES)[1:], help="in place of this CPU's usual ones")
    parser.add_argument("--recipe", choices=["int8", "w8a8"], help="quantize both sides")
    parser.add_argument("--avx2", action="store_true", help="hold both sides to AVX2")
    parser.add_argument("--onnx", type=Path, help="a folder of ONNX files for the peers")
    parser.add_argument("--chart", type=Path, help="an SVG file to write")
    parser.add_argument("--peer", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.peer == "nncf":
        return quantize_with_nncf(Path(args.models[0]))
    if args.peer:
        return time_peer(args)

    targets = ["//tools:libreyolo", "//tools/peers:seeded_checkpoint"]
    subprocess.run([ROOT / "bazelw", "build", "--show_result=0", *targets], cwd=ROOT, check=True)
    if not args.peers and ON_ARM:
        args.peers = ["onnxruntime", "ncnn"]  # With --recipe, ncnn stays in floats.
    elif not args.peers:  # On x86-64, ONNX Runtime has no bf16, and cannot be held to AVX2.
        args.peers = ["openvino"] if args.half or args.avx2 or args.recipe else ["onnxruntime", "openvino"]
    python = peers_python(["ncnn", "pnnx"] if "ncnn" in args.peers else [])
    results: dict[str, Rounds] = {}
    for model in args.models:
        with tempfile.TemporaryDirectory() as folder:
            rounds = results[Path(model).stem] = measure(model, python, args, Path(folder))
        sides = ["libreyolo", *args.peers]
        if len(results) == 1:
            print("| Model |", *(f"{TITLES[side]} ms |" for side in sides), "Ratio |")
            print("|---" * (len(sides) + 2) + "|")
        columns = (rounds.get(side) for side in sides)
        cells = (f"{statistics.median(t):.2f} ({min(t):.1f}-{max(t):.1f}) |" if t else "|" for t in columns)
        print(f"| {Path(model).stem} |", *cells, f"{ratio(rounds):.2f} |", flush=True)
    print(f"\nGeometric mean of the ratios: {statistics.geometric_mean(map(ratio, results.values())):.2f}")
    if args.chart:
        args.chart.write_text(chart(results))


if __name__ == "__main__":
    main()
