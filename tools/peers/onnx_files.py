#!/usr/bin/env python3
"""Times ONNX files on our engine and on the peers, from arrays to arrays in fp32, and prints a table.

A free batch is 1, and other free axes are --imgsz.
"""

import argparse
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from benchmark import COMMAND, ROOT, TITLES, Rounds, import_openvino, peers_python, ratio


def load_peer(args: argparse.Namespace) -> Callable[[], object]:
    import numpy
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = args.threads, 3
    session = onnxruntime.InferenceSession(args.files[0], options)
    feed = {}
    for port in session.get_inputs():
        shape = [side if isinstance(side, int) else args.imgsz if i else 1 for i, side in enumerate(port.shape)]
        noise = numpy.random.default_rng(0).random(shape, dtype="float32")
        feed[port.name] = noise if "float" in port.type else numpy.full(shape, args.imgsz)
    if args.peer == "onnxruntime":
        return lambda: session.run(None, feed)
    core = import_openvino().Core()
    model = core.read_model(args.files[0])
    model.reshape({name: list(array.shape) for name, array in feed.items()})  # It is faster with fixed shapes.
    config = {"INFERENCE_NUM_THREADS": args.threads, "ENABLE_HYPER_THREADING": True, "INFERENCE_PRECISION_HINT": "f32"}
    request = core.compile_model(model, "CPU", config).create_infer_request()
    return lambda: request.infer(feed, share_inputs=True, share_outputs=True)


def time_peer(args: argparse.Namespace) -> None:
    run = load_peer(args)
    run()
    times: list[float] = []
    while len(times) < 5 or sum(times) < 1e3 * args.seconds:
        start = time.perf_counter()
        run()
        times.append(1e3 * (time.perf_counter() - start))
    print(json.dumps({"forward_ms": statistics.median(times)}))


def measure(file: Path, python: Path, args: argparse.Namespace) -> Rounds:
    shared = [f"--threads={args.threads}", f"--seconds={args.seconds}", f"--imgsz={args.imgsz}"]
    commands = {"libreyolo": [str(COMMAND), "bench", f"model={file}", "raw=true", "--json", *shared]}
    for peer in ("onnxruntime", "openvino"):
        commands[peer] = [str(python), __file__, str(file), f"--peer={peer}", *shared]
    rounds: Rounds = {side: [] for side in commands}
    for _ in range(args.rounds):
        for side, command in commands.items():
            answer = json.loads(subprocess.check_output(command))
            if answer.get("backend", "cpu") != "cpu":
                raise RuntimeError(f"{file} does not run on our engine.")
            rounds[side].append(answer["forward_ms"])
    return rounds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--imgsz", type=int, default=640)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1, help="for each side and round")
    parser.add_argument("--peer", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.peer:
        return time_peer(args)
    subprocess.run([ROOT / "bazelw", "build", "--show_result=0", "//tools:libreyolo"], cwd=ROOT, check=True)
    python, ratios = peers_python(), []
    print("| File |", *(f"{title} ms |" for title in list(TITLES.values())[:3]), "Ratio |\n" + "|---" * 5 + "|")
    for file in args.files:
        rounds = measure(file, python, args)
        ratios.append(ratio(rounds))
        cells = (f"{statistics.median(times):.2f} |" for times in rounds.values())
        print(f"| {file.stem} |", *cells, f"{ratios[-1]:.2f} |", flush=True)
    print(f"\nGeometric mean of the ratios: {statistics.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
