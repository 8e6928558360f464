"""Records what a release promises, for replay_test to hold every later version to.

usage: record_release.py COMMAND SEEDERS FOLDER

COMMAND is the release's `libreyolo`, with `libreyolo-torch` beside it, and SEEDERS is bazel-bin/tools/parity,
with write_inputs and write_task_inputs built. FOLDER receives stored.tar.xz and promises.json.
"""

import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

FROZEN = "backbone,head.stems,head.cls_convs,head.reg_convs"
TRAIN = "data=data.yaml imgsz=64 batch=2 project=. exist_ok"
STORING = [
    f"train model=seed.pt {TRAIN} name=run epochs=1 freeze={FROZEN}",
    "quantize model=seed.pt calib=images keep_high_precision=head out=prepared.pt",
    "export model=prepared.pt format=pt out=finalized.pt",
    "dequantize model=prepared.pt out=float.pt",
    "quantize model=points.pt calib=images keep_high_precision=head out=points-int8.pt",
    "export model=points-int8.pt format=pt out=points-final.pt",
    "export model=points.pt out=points.onnx",
    "export model=points.pt format=torchscript out=points.torchscript",
]
STORED = [
    "images",
    "data.yaml",
    "run/weights/last.pt",
    "run/weights/best.pt",
    "float.pt",
    "prepared.pt",
    "finalized.pt",
]
STORED += ["points-int8.pt", "points-final.pt", "points.onnx", "points.torchscript"]

# Each stored model, with how far a confidence may move.
MODELS = {"float.pt": 0.002, "run/weights/last.pt": 0.002, "prepared.pt": 0.005, "finalized.pt": 0.005}
MODELS |= {"points-int8.pt": 0.02, "points-final.pt": 0.02, "points.onnx": 0.002, "points.torchscript": 0.002}
CALLS = [
    "train model=run/weights/last.pt resume=true epochs=2 data=data.yaml",
    "train model=float.pt data=data.yaml dry_run",
    "predict model=float.pt source=images conf=0.001 stream save_json save_csv shard=0/2",
    "predict model=float.pt source=absent.png",
    "predict model=absent/model.pt",
    "track model=float.pt source=images track_conf=0.01 new_track_thresh=0.01 save_mot",
    "val model=float.pt data=data.yaml",
    "quantize model=float.pt data=data.yaml keep_high_precision=head out=again.pt",
    "dequantize model=finalized.pt out=unpacked.pt",
    "export model=float.pt verify",
    "convert path=float.pt output=converted.pt",
    "bench model=float.pt seconds=0 profile",
    "info model=float.pt",
    "metadata path=run/weights/last.pt",
    "metadata path=finalized.pt",
    "metadata path=points.onnx",
    "models",
    "formats family=yolox",
    "checks",
    "version",
]
# One seeded model of each further task, which replay_test makes again by its name.
TASK_CASES = """dfine_segment_n yolonas_pose_n rtdetrv2_obb_n l2cs_gaze_r18 vit_classify_ti dinov2_embed_n ppocr_ocr_t
segformer_semantic_b0 eomt_panoptic_s zipdepth_depth_b moge2_normal_s teed_edge_t realesrgan_restore_x4t
birefnet_matte_t""".split()
# What these hold depends on the machine or on the plan.
OPEN_ENDED = ("/kernels/", "/gpu/", "/no_gpu_reason")


def run(command: Path, call: str, folder: Path) -> tuple[int, Any]:
    done = subprocess.run([command, *call.split(), "--json"], cwd=folder, capture_output=True, text=True, check=False)
    return done.returncode, json.loads(done.stdout.splitlines()[0])


def fields(value: Any, path: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from fields(item, f"{path}/{key}")
    elif isinstance(value, list):
        for item in value:
            yield from fields(item, f"{path}/*")
    elif value is not None and not path.startswith(OPEN_ENDED):
        yield f"{path} {'boolean' if isinstance(value, bool) else 'string' if isinstance(value, str) else 'number'}"


def make_compressible(source: Path, target: Path) -> None:
    """Repeats the start of each large tensor, so that the stored files pack into little space."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            data = old.read(name)
            if "/data/" in name:
                data = (data[: 4 * 251] * (len(data) // (4 * 251) + 1))[: len(data)]
            new.writestr(name, data)


def store(command: Path, seeders: Path, folder: Path) -> None:
    subprocess.run([seeders / "write_task_inputs", "fomo_point_s", folder], check=True)
    (folder / "model.pt").rename(folder / "points.pt")
    (folder / "images").mkdir()
    for name in "ab":
        shutil.copyfile(folder / "image.png", folder / f"images/{name}.png")
        (folder / f"images/{name}.txt").write_text("0 0.5 0.5 0.4 0.6\n")
    (folder / "data.yaml").write_text("train: images\nval: images\nnc: 5\n")
    subprocess.run([seeders / "write_inputs", "yolox_n", folder], check=True)
    make_compressible(folder / "model.pt", folder / "seed.pt")
    for call in STORING:
        code, reply = run(command, call, folder)
        assert code == 0, (call, reply)


def keys_of(command: Path) -> dict[str, list[str]]:
    def listed(*words: str) -> list[str]:
        text = subprocess.check_output([command, *words, "--help"], text=True).split("Example:")[0]
        return re.findall(r"^  (?:--)?([a-z]\w*?)(?:=|\s|Turn)", text, re.MULTILINE)

    return {name: listed(name) for name in listed()}


def promise(command: Path, call: str, folder: Path, tolerance: float = 0) -> dict[str, Any]:
    code, reply = run(command, call, folder)
    record = {"call": call, "exit_code": code, "fields": sorted(set(fields(reply)))}
    if tolerance:
        record |= {"tolerance": tolerance, "objects": reply["results"][0]["detections"][:3]}
    return record


def main(command: Path, seeders: Path, out: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        store(command, seeders, folder)
        with tarfile.open(out / "stored.tar.xz", "w:xz", preset=9) as archive:
            for stored in STORED:
                archive.add(folder / stored, stored)
        # All candidates are asked for, since near ties may change places.
        predict = "predict model={} source=images/a.png conf=0.01 iou=1 max_det=3000"
        calls = [promise(command, predict.format(model), folder, tolerance) for model, tolerance in MODELS.items()]
        calls += [promise(command, call, folder) for call in CALLS]
        for case in TASK_CASES:
            subprocess.run([seeders / "write_task_inputs", case, folder], check=True)
            call = "predict model=model.pt source=image.png conf=0 max_det=2"
            calls.append(promise(command, call, folder) | {"seeded_model": case})
    lines = ",\n".join(json.dumps(call) for call in calls)
    (out / "promises.json").write_text(f'{{"keys": {json.dumps(keys_of(command))},\n"calls": [\n{lines}\n]}}\n')


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
