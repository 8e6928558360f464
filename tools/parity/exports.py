"""Passes exports between the command and Python LibreYOLO, and fails unless the detections agree.

usage: exports.py COMMAND PHOTO CHECKPOINT...      Run it with a Python that has libreyolo 1.6.0 and the peers.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

os.environ["HF_HUB_OFFLINE"] = "1"

import numpy
import onnx
import onnxruntime
from PIL import Image

from libreyolo import LibreYOLO

CONF, COMPARED, PIXELS, SCORE = 0.01, 10, 0.3, 0.002  # The command rounds boxes to a tenth of a pixel.
Rows = list[list[float]]  # Corners, confidence and class.


def run(command: str, *words: str) -> Any:
    return json.loads(subprocess.check_output([command, *words, "--json", "--quiet"]))


def ours(command: str, model: str, photo: str) -> Rows:
    found = run(command, "predict", f"model={model}", f"source={photo}", f"conf={CONF}")["results"][0]["detections"]
    return [[*one["bbox_xyxy"], one["confidence"], one["class_id"]] for one in found]


def pythons(model: str, photo: str) -> Rows:
    rows: Rows = LibreYOLO(model, device="cpu").predict(photo, conf=CONF).boxes.data.tolist()
    return rows


def agree(got: Rows, want: Rows, photo: str) -> bool:
    """Boxes are clipped first, since Python clips those of some exports and not of their checkpoints."""
    limits = [*Image.open(photo).size * 2, 1, numpy.inf]
    differences = abs(numpy.clip(want[:COMPARED], 0, limits)[:, None] - numpy.clip(got, 0, limits))
    return bool((differences <= [PIXELS] * 4 + [SCORE, 0]).all(2).any(1).all())


def batches_agree(path: str, photos: list[str]) -> bool:
    """Each image of a batch of three, in both runtimes, against that image alone. Queries may swap places."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # It would report usage.
    import openvino

    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    port = session.get_inputs()[0]
    pictures = [Image.open(photo).resize(port.shape[:1:-1]) for photo in [*photos, photos[0]]]
    images = numpy.ascontiguousarray(numpy.array(pictures, "float32").transpose(0, 3, 1, 2) / 255)
    alone = [session.run(None, {port.name: image[None]}) for image in images]
    compiled = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    for outputs in (session.run(None, {port.name: images}), list(compiled(images).values())):
        for index, output in enumerate(outputs):
            want = numpy.concatenate([one[index] for one in alone])
            if numpy.isclose(numpy.sort(output, 1), numpy.sort(want, 1), 2e-3, 2e-3).mean() < 0.99:
                return False
    return True


def check(command: str, photo: str, checkpoint: str) -> dict[str, bool]:
    Image.open(photo).convert("RGB").save("wide.png")
    Image.open("wide.png").transpose(Image.Transpose.TRANSPOSE).save("tall.png")
    photos = ["wide.png", "tall.png"]
    want = {name: ours(command, checkpoint, name) for name in photos}
    results = {}
    for kind in ("onnx", "torchscript"):
        dynamic = kind == "onnx"
        our_file = run(command, "export", f"model={checkpoint}", f"format={kind}", f"dynamic={dynamic}")["output_path"]
        their_file = LibreYOLO(checkpoint, device="cpu").export(format=kind, output_path=f"./python.{kind}")
        results[f"our {kind} here"] = all(agree(ours(command, our_file, p), want[p], p) for p in photos)
        results[f"our {kind} in Python"] = all(agree(pythons(our_file, p), pythons(their_file, p), p) for p in photos)
        results[f"Python's {kind} here"] = all(agree(ours(command, their_file, p), want[p], p) for p in photos)
        if dynamic:
            results["batches"] = batches_agree(our_file, photos)
    return results


def main() -> int:
    command, photo, *checkpoints = (str(Path(word).resolve()) for word in sys.argv[1:])
    failures = 0
    for checkpoint in checkpoints:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            failed = [name for name, passed in check(command, photo, checkpoint).items() if not passed]
        print(f"{Path(checkpoint).name}:", f"FAILED {failed}" if failed else "agrees", flush=True)
        failures += len(failed)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
