"""Records what Python LibreYOLO makes of our seeded checkpoints of each task, for tasks_test to replay.

Build //tools/parity:write_task_inputs, then run this with a Python that has libreyolo 1.6.0.
Arguments are prefixes of the cases to record, such as `ec` or `rfdetr_pose`; the default is all.
"""

import contextlib
import inspect
import json
import os
import subprocess
import sys
import tempfile
import traceback
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import prompt_oracles
import torch

import libreyolo

HERE = Path(__file__).resolve().parent
WRITE_INPUTS = os.environ.get("WRITE_TASK_INPUTS", HERE.parent.parent / "bazel-bin/tools/parity/write_task_inputs")
COMMAND = os.environ.get("LIBREYOLO_COMMAND", HERE.parent.parent / "bazel-bin/tools/libreyolo")
SAMPLES = 48
BOX = [30, 20, 180, 120]
SAM_QUESTIONS: list[dict[str, Any]] = [
    {"points": [[[50, 60], [200, 10]], [[0, 0], [220, 150]]], "labels": [[1, 0], [1, 1]]},
    {"bboxes": BOX, "multimask": True},
    {"points": [100, 70], "bboxes": BOX},
    {"points_per_side": 2, "conf": 0},
]


def numbers(values: Any) -> list[float]:
    return [float(f"{value:.6g}") for value in np.asarray(values, np.float64).ravel()]


def samples(values: Any) -> list[float]:
    flat = np.asarray(values).ravel()
    places = range(SAMPLES) if flat.size <= SAMPLES else [i * 1_000_003 + i * i * 7 for i in range(SAMPLES)]
    return numbers([flat[place % flat.size] for place in places])


def tensors_in(value: Any) -> Iterator[Any]:
    if torch.is_tensor(value):
        yield value
    elif isinstance(value, dict):
        yield from tensors_in(
            [item for key, item in value.items() if not str(key).startswith(("aux", "enc", "interm"))]
        )
    elif isinstance(value, list | tuple):
        for item in value:
            yield from tensors_in(item)


def pattern(height: int, width: int) -> Any:
    c, y, x = np.mgrid[:3, :height, :width]
    return torch.from_numpy((7 * y + 13 * x + 29 * c + 5 * (x // 8) * (y // 8)) % 61).float()[None] / 60


class Ties(torch.overrides.TorchFunctionMode):  # type: ignore[misc, unused-ignore]
    """Notes which queries were ranked by a hair. Any other order of sums may swap those, so they are not compared."""

    def __init__(self) -> None:
        super().__init__()
        self.by_count: dict[int, Any] = {}

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        if getattr(function, "__name__", "") == "topk" and result[0].dim() == 2:
            close = np.abs(np.diff(result[0][0].numpy())) < 1e-4
            tied = np.append(close, False) | np.append(False, close)
            # Grounding DINO ranks once for each caption.
            self.by_count[len(tied)] = tied | self.by_count.get(len(tied), False)
        return result

    def samples(self, output: Any) -> list[float | None]:
        tied = np.zeros(output.shape, bool)
        if output.dim() > 2 and output.shape[1] in self.by_count:
            tied[:, self.by_count[output.shape[1]]] = True
        return [None if skip else value for value, skip in zip(samples(output), samples(tied), strict=True)]


def raw_outputs(model: Any, about: dict[str, Any]) -> list[dict[str, Any]]:
    image = pattern(*about["imgsz"])
    with torch.no_grad(), Ties() as ties:
        if about["task"] == "ocr":
            outputs = [model.model.det(image), model.model.rec(pattern(48, 320))]
        else:
            outputs = (
                model.model(image)
                if about["task"] == "gaze"
                else prompt_oracles.raw_outputs(model, about["family"], image)
            )
    return [
        {"count": one.numel(), "range": numbers(one.max() - one.min())[0], "samples": ties.samples(one)}
        for one in tensors_in(outputs)
        if one.is_floating_point() and one.numel()
    ]


def facts_of(result: Any) -> dict[str, list[float]]:
    def part(name: str) -> Any:
        payload = getattr(result, name, None)
        return None if payload is None else np.asarray(payload.data)

    facts: dict[str, list[float]] = {}
    if (boxes := part("boxes")) is not None:
        facts |= {"boxes": numbers(boxes[:, :4]), "scores": numbers(boxes[:, 4:])}
    if (masks := part("masks")) is not None:
        facts["masks"] = numbers([(one.sum(), np.nonzero(one)[1].sum() / one.shape[1]) for one in masks])
    if (keypoints := part("keypoints")) is not None:
        facts |= {"keypoints": numbers(keypoints[..., :2]), "keypoint_scores": numbers(keypoints[..., 2])}
    if (obb := part("obb")) is not None:
        facts |= {"rotated": numbers(obb[:, :4]), "angles": numbers(obb[:, 4])}
    if (gaze := part("gaze")) is not None:
        facts["angles"] = numbers(gaze)
    if (points := part("points")) is not None:
        facts |= {"boxes": numbers(points[:, :2]), "scores": numbers(points[:, [3, 2]])}
    if (corners := part("ocr")) is not None:
        facts |= {
            "boxes": numbers(corners),
            "scores": numbers(list(zip(result.ocr.conf, result.ocr.det_conf, strict=True))),
            "text": numbers(list("".join(result.ocr.texts).encode())),
        }
    dense = {
        "probs": "probabilities",
        "semantic_mask": "class_map",
        "restored": "restored",
        "panoptic": "segment_map",
        "embeddings": "embedding",
    }
    if part("panoptic") is not None:
        facts["segments"] = numbers([list(one.values()) for one in result.panoptic.segments_info])
    for name, key in (dense | dict.fromkeys(("depth_map", "normal_map", "matte", "edges"), "map")).items():
        if (values := part(name)) is not None:
            facts[key] = samples(values)
    return {key: values for key, values in facts.items() if values}


def untrained(about: dict[str, Any], device: str) -> Any:
    from libreyolo.models.base import BaseModel

    kind = next(one for one in BaseModel._registry if about["family"] == one.FAMILY)
    keys = {"size": about["size"], "nb_classes": about["classes"], "task": about["task"], "device": device}
    with (
        torch.device(device),
        mock.patch("torch.linspace", partial(torch.linspace, device="cpu")),
    ):  # Its items are read.
        known = inspect.signature(kind).parameters
        return kind(None, **{key: keys[key] for key in keys if key in known or (key == "task" and "kwargs" in known)})


def load(path: Path, about: dict[str, Any]) -> Any:
    """Python may insist on tensors that we compute or never use. Those are taken from a new model of its own."""
    try:
        model = libreyolo.LibreYOLO(str(path), device="cpu")
    except (RuntimeError, ValueError):
        checkpoint = torch.load(path, weights_only=True)
        checkpoint["model"] = untrained(about, "cpu").model.state_dict() | checkpoint["model"]
        torch.save(checkpoint, path)
        model = libreyolo.LibreYOLO(str(path), device="cpu")
    model.model.eval()
    return model


def digest_of(tensors: dict[str, Any]) -> int:
    texts = [f"{name}:{','.join(map(str, one.shape))}" for name, one in tensors.items()]
    return sum(zlib.crc32(text.encode()) for text in texts if "num_batches_tracked:" not in text)


def check_snapshot(about: dict[str, Any], facts: dict[str, list[float]]) -> None:
    """The command must make the same of the folder that Python wrote and read."""
    keys = [f"classes={','.join(about['prompt'])}", "conf=0.01", "max_det=12", f"imgsz={about['imgsz'][0]}", "--json"]
    keys += [f"model={about['family']}-{about['size']}", f"text_threshold={about['text_threshold']}"]
    found = json.loads(subprocess.check_output([COMMAND, "predict", "source=image.png", *keys]))
    boxes = [one["bbox_xyxy"] for one in found["results"][0]["detections"]]
    np.testing.assert_allclose(np.ravel(boxes), facts["boxes"], atol=0.15)


def record_prompted(about: dict[str, Any]) -> dict[str, Any]:
    """Opening checks that Python has these tensors, some under other names."""
    tensors = torch.load("model.pt")["model"]
    model = prompt_oracles.OPENERS[about["family"]](about, tensors)
    model.model.eval()
    if about["task"] == "detect":
        model.set_classes(about["prompt"])
    facts: dict[str, list[float]] = {}
    asked = {"conf": 0.01, "max_det": 12}
    if about["family"] == "grounding_dino":
        asked["text_threshold"] = about["text_threshold"]
    for keys in SAM_QUESTIONS if about["family"] == "mobilesam" else [asked]:
        for key, values in facts_of(model("image.png", **keys)).items():
            facts[key] = facts.get(key, []) + values
    if about["task"] == "detect":
        check_snapshot(about, facts)
    return {"digest": digest_of(tensors), "others": [], "raw": raw_outputs(model, about), "facts": facts}


def record(folder: Path) -> dict[str, Any]:
    about = json.loads((folder / "about.json").read_text())
    if about["family"] in prompt_oracles.OPENERS:
        with contextlib.chdir(folder):
            return record_prompted(about)
    runs = (folder / "model.pt").exists()
    empty = "cpu" if about["family"] == "eomt" else "meta"  # It reads its tensors as it is built.
    model = load(folder / "model.pt", about) if runs else untrained(about, empty)
    stored = untrained(about, "meta") if about["family"] == "zipdepth" else model  # It fuses layers as it loads.
    theirs = {name: one for name, one in stored.model.state_dict().items() if not name.endswith("num_batches_tracked")}
    ours = set(about["names"])
    found = {
        "digest": digest_of({name: theirs[name] for name in ours & set(theirs)}),
        "others": sorted(set(theirs) - ours),
    }
    if not runs:
        return found
    height, width = about["imgsz"]
    keys: dict[str, Any] = {"conf": 0 if about["task"] == "ocr" else 0.01, "max_det": 4}
    if about["family"] == "hrnet":
        keys["cropped"] = True
    elif about["task"] == "gaze":
        keys = {"face_boxes": [[0, 0, 220, 150]]}
    elif about["task"] != "restore":
        keys["imgsz"] = height if height == width else (height, width)
    result = model.predict(str(folder / "image.png"), **keys)
    return found | {"raw": raw_outputs(model, about), "facts": facts_of(result)}


def main() -> int:
    os.environ["HF_HUB_OFFLINE"] = "1"
    failures = 0
    for case in subprocess.check_output([WRITE_INPUTS], text=True).split():
        if not case.startswith(tuple(sys.argv[1:]) or ""):
            continue
        with tempfile.TemporaryDirectory() as folder:
            try:
                subprocess.run([WRITE_INPUTS, case, folder], check=True)
                text = json.dumps(record(Path(folder)), allow_nan=False, separators=(",", ":"))
                (HERE / "recorded/tasks" / f"{case}.json").write_text(text + "\n")
            except Exception:
                print(f"{case}: {traceback.format_exc(limit=-1, chain=False)[:900]}", flush=True)
                failures += 1
    return failures


if __name__ == "__main__":
    sys.exit(main())
