#!/usr/bin/env python3
"""Times `libreyolo serve` with wrk on loopback, against `predict` on a folder and against FastAPI with ONNX Runtime.

usage: serve.py YOLOX_CHECKPOINT PHOTO
"""

import contextlib
import json
import os
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmark import COMMAND, ROOT, peers_python, run_quietly

PACKAGES = ["fastapi", "uvicorn[standard]", "opencv-python-headless"]
CORES = len(os.sched_getaffinity(0))
ROUNDS, SECONDS, IMAGES = 3, 4, 1000
UNITS = {"us": 1e-3, "ms": 1.0, "s": 1e3}


@contextlib.contextmanager
def serving(command: list[str], **variables: str) -> Iterator[str]:
    """Runs a server, in whose command PORT stands for a free port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = [word.replace("PORT", str(port)) for word in command]
    with subprocess.Popen(
        words, env=os.environ | variables, cwd=Path(__file__).parent, stdout=subprocess.DEVNULL
    ) as server:
        try:
            while server.poll() is None:
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/predict"
        finally:
            server.terminate()


def wrk(url: str, clients: int, script: Path) -> tuple[float, float]:
    """Returns the requests a second, and their median time in ms."""
    for seconds in (2, SECONDS):  # The first warms the server.
        text = subprocess.check_output(
            ["wrk", "-t1", f"-c{clients}", f"-d{seconds}", "--latency", "-s", script, url], text=True
        )
    if "Non-2xx" in text or "Socket errors" in text:
        sys.exit(text)
    number, unit = re.findall(r"50%\s+([\d.]+)(\w+)", text)[0]
    return float(re.findall(r"Requests/sec:\s+([\d.]+)", text)[0]), float(number) * UNITS[unit]


def folder_rate(model: Path, folder: Path, *keys: str) -> float:
    start = time.perf_counter()
    run_quietly(COMMAND, "predict", f"model={model}", f"source={folder}", "--json", *keys)
    return IMAGES / (time.perf_counter() - start)


def work_ms(model: Path, photo: Path, python: Path) -> float:
    """The time of a prediction, and of decoding the photo with the library that the command uses."""
    bench = json.loads(subprocess.check_output([COMMAND, "bench", f"model={model}", f"source={photo}", "--json"]))
    code = "import cv2, sys, timeit; print(min(timeit.repeat(lambda: cv2.imread(sys.argv[1]), number=1, repeat=50)))"
    return float(
        sum(bench[f"{stage}_ms"] for stage in ("preprocess", "forward", "postprocess"))
        + 1e3 * float(subprocess.check_output([python, "-c", code, photo]))
    )


def measure(model: Path, photo: Path, folder: Path) -> dict[str, list[float]]:
    python = peers_python(PACKAGES)
    run_quietly(COMMAND, "export", f"model={model}", f"out={folder / 'model.onnx'}")
    (folder / "photos").mkdir()
    for i in range(IMAGES):
        shutil.copyfile(photo, folder / f"photos/{i}{photo.suffix}")
    script = folder / "post.lua"
    script.write_text(
        f'wrk.method = "POST"\nwrk.body = io.open([[{folder}/photos/0{photo.suffix}]], "rb"):read("*a")\n'
    )
    figures: dict[str, list[float]] = {}
    for _ in range(ROUNDS):
        one = {"predict on a folder, images/s": folder_rate(model, folder / "photos")}
        one["decoding and predicting, ms"] = work_ms(model, photo, python)
        with serving([str(COMMAND), "serve", f"model={model}", "port=PORT"]) as url:
            one["serve, 8 clients, images/s"] = wrk(url, 8, script)[0]
            one["serve, 1 client, ms"] = wrk(url, 1, script)[1]
        for workers in sorted({1, CORES}):
            uvicorn = [
                str(python),
                "-m",
                "uvicorn",
                "fastapi_yolox:app",
                "--port=PORT",
                f"--workers={workers}",
                "--log-level=error",
            ]
            with serving(uvicorn, MODEL=str(folder / "model.onnx"), THREADS=str(CORES // workers)) as url:
                one[f"FastAPI with {workers} worker(s), 8 clients, images/s"] = wrk(url, 8, script)[0]
        for name, value in one.items():
            figures.setdefault(name, []).append(value)
    return figures


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    subprocess.run([ROOT / "bazelw", "build", "--show_result=0", "//tools:libreyolo"], cwd=ROOT, check=True)
    with tempfile.TemporaryDirectory() as folder:
        figures = measure(Path(sys.argv[1]).resolve(), Path(sys.argv[2]), Path(folder))
    for name, values in figures.items():
        print(f"{name}: {statistics.median(values):.2f} ({min(values):.2f}-{max(values):.2f})")


if __name__ == "__main__":
    main()
