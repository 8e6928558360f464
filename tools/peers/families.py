"""Times the smallest size of each family beyond the core detectors against Python LibreYOLO and ONNX Runtime.

usage: families.py [FAMILY:TASK...]    Run it with a Python that has libreyolo 1.6.0 and onnxruntime.

Build //tools:libreyolo and //tools/peers:seeded_checkpoint first. The weights are seeded, and each side has a process
of its own. A model of one network is timed by its forward pass, and any other by a whole prediction.
"""

import contextlib
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmark import ROOT, load_peer

BIN = Path(os.environ.get("LIBREYOLO_BIN", ROOT / "bazel-bin"))
THREADS = len(os.sched_getaffinity(0))
CORE = ["yolo9", "yolox", "deimv2", "dfine", "deim", "rtdetrv4", "rtdetr", "rtdetrv2", "detr", "rfdetr"]
CLASSES = ["cat", "hard hat", "forklift"]
READ_TEXT = ("owlv2", "grounding_dino", "ov_deim", "siglip2")
IN_SNAPSHOTS = ("owlv2", "grounding_dino", "ov_deim", "mobilesam")
WHOLE = (*READ_TEXT, "mobilesam", "ppocr")


def pytorch(about: dict[str, Any], prepares: bool) -> Callable[[], object]:
    sys.path.insert(0, str(ROOT / "tools/parity"))
    import prompt_oracles
    import record_tasks
    import torch

    import libreyolo

    torch.set_grad_enabled(False)
    torch.set_num_threads(THREADS)
    family = about["family"]
    if family in IN_SNAPSHOTS and not prepares:
        model = (
            libreyolo.LibreSAM("mobilesam", device="cpu")
            if family == "mobilesam"
            else libreyolo.LibreOpenVocab(f"{family}-{about['size']}".replace("_", "-"), device="cpu")
        )
    elif family in prompt_oracles.OPENERS:
        model = prompt_oracles.OPENERS[family](about, torch.load("model.pt")["model"])
    else:
        model = record_tasks.load(Path("model.pt"), about)
    model.model.eval()
    if family in READ_TEXT and about["task"] == "detect":
        model.set_classes(CLASSES)
    if family in WHOLE:
        return lambda: model("image.png", **({"points": [100, 100]} if family == "mobilesam" else {}))
    images = torch.rand(1, 3, *about["imgsz"])
    return lambda: (model.model if about["task"] == "gaze" else model._forward)(images)


def time_peer(peer: str) -> None:
    about = json.loads(Path("about.json").read_text())
    run = load_peer(peer, "model.onnx", THREADS, False) if peer == "onnxruntime" else pytorch(about, peer == "prepare")
    times: list[float] = []
    while peer != "prepare" and (len(times) < 3 or sum(times[1:]) < 1500):
        start = time.perf_counter()
        run()
        times.append(1e3 * (time.perf_counter() - start))
    print(json.dumps({"ms": statistics.median(times[1:] or [0])}))


def answer(*words: Any) -> Any:
    """The last line that a process prints, with its peak memory."""
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        lines = process.stdout.read().splitlines()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{words}: {lines[-1:]}")
    return json.loads(lines[-1]) | {"mb": usage.ru_maxrss / 1024}


def measure(family: str, task: str, size: str) -> str:
    from PIL import Image

    subprocess.run([BIN / "tools/peers/seeded_checkpoint", family, size, "model.pt", task], check=True)

    def ours(command: str, *keys: str) -> Any:
        return answer(BIN / "tools/libreyolo", command, "model=model.pt", *keys, "--json")

    info = ours("info")
    height, width = info["input_size"]
    about = {"family": family, "size": size, "task": task, "classes": info["num_classes"], "imgsz": [height, width]}
    Path("about.json").write_text(json.dumps(about | {"settings": {}, "prompt": CLASSES}))
    Image.open(ROOT / "docs/sample.jpg").resize((640, 480) if family in WHOLE else (width, height)).save("image.png")
    keys = ["source=image.png", *["points=100,100"] * (family == "mobilesam")]
    keys += ["classes=" + ",".join(CLASSES)] * (family in READ_TEXT and task != "embed")
    if family in IN_SNAPSHOTS:
        answer(sys.executable, __file__, "--peer", "prepare")
    bench, torch = ours("bench", "seconds=1.5", *keys), answer(sys.executable, __file__, "--peer", "pytorch")
    ms = bench["forward_ms"] + (bench["preprocess_ms"] + bench["postprocess_ms"]) * (family in WHOLE)
    runtime = ""
    if family not in WHOLE:
        ours("export", "out=model.onnx", "dynamic=false")
        runtime = f"{answer(sys.executable, __file__, '--peer', 'onnxruntime')['ms'] / ms:.2f}"
    memory = f"{ours('predict', *keys)['mb']:.0f} / {torch['mb']:.0f}"
    if "further_prompt_ms" in bench:
        print(f"A further prompt takes {bench['further_prompt_ms'] / ms:.1%} of the first.", file=sys.stderr)
    return f"| `{family}`-{size} | {task} | {ms:.1f} | {torch['ms'] / ms:.2f} | {runtime} | {memory} |"


def main() -> int:
    if sys.argv[1:2] == ["--peer"]:
        time_peer(sys.argv[2])
        return 0
    os.environ["HF_HUB_OFFLINE"] = "1"
    print(
        "| Model | Task | ms | Against PyTorch | Against ONNX Runtime | Peak MB, ours / Python's |\n" + "|---" * 6 + "|"
    )
    failures = 0
    for family, task, size in re.findall(
        r"^\| `(\w+)` \| ([a-z]+) \| (\w+)", (ROOT / "docs/models.md").read_text(), re.M
    ):
        if f"{family}:{task}" in sys.argv[1:] if sys.argv[1:] else not (family in CORE and task == "detect"):
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                try:
                    print(measure(family, task, size), flush=True)
                except (RuntimeError, subprocess.CalledProcessError) as error:
                    print(error, file=sys.stderr)
                    failures += 1
    return failures


if __name__ == "__main__":
    sys.exit(main())
