#!/usr/bin/env python3
"""Measures what `half`, `int8` and `w8a8` lose against fp32. Run it with a Python that has pycocotools.

The dataset is a folder with data.yaml, val2017/ and annotations/instances_val2017.json. Each half of the photos is
predicted by a model that was calibrated on the other half.
"""

import argparse
import contextlib
import io
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy
from benchmark import COMMAND
from pycocotools import mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

ByPhoto = dict[int, list[Any]]
CROPS = [0, 0.6, 0.35]  # A classifier sees each photo in its usual crop and in two closer ones.


def run(*words: str) -> Any:
    return json.loads(subprocess.check_output([COMMAND, *words, "--json", "--quiet"]))


def outputs(model: str, task: str, dataset: Path, folder: Path, half: bool) -> ByPhoto:
    if task != "detect":
        views: ByPhoto = {}
        for crop in CROPS if task == "classify" else [0]:
            for one in run(
                "predict", f"model={model}", f"source={dataset / 'val2017'}", f"half={half}", f"crop_pct={crop}"
            )["results"]:
                views.setdefault(int(Path(one["path"]).stem), []).append(
                    one.get("embedding") or one["top5"][0]["class"]
                )
        return views
    run(
        "val",
        f"model={model}",
        f"data={dataset / 'data.yaml'}",
        f"half={half}",
        "save_json",
        f"project={folder}",
        "name=val",
        "exist_ok",
    )
    found: ByPhoto = {}
    for one in json.loads((folder / "val/predictions.json").read_text()):
        found.setdefault(one["image_id"], []).append(one)
    return found


def mean_average_precision(found: ByPhoto, dataset: Path) -> float:
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(dataset / "annotations/instances_val2017.json")
        scorer = COCOeval(truth, truth.loadRes([dict(one) for photo in found.values() for one in photo]), "bbox")
        scorer.evaluate()
        scorer.accumulate()
        scorer.summarize()
    return float(scorer.stats[0])


def is_among(box: dict[str, Any], others: list[dict[str, Any]]) -> bool:
    alike = [one["bbox"] for one in others if one["category_id"] == box["category_id"] and one["score"] > 0.25]
    return bool(alike) and bool(mask.iou(alike, [box["bbox"]], [0]).max() >= 0.7)


def verdict(task: str, got: ByPhoto, want: ByPhoto, dataset: Path) -> str:
    if task == "classify":
        same = numpy.array([got[photo] for photo in want]) == numpy.array(list(want.values()))
        return f"{same.sum()} of {same.size} top-1 answers kept"
    if task == "embed":
        return f"mean cosine {numpy.mean([numpy.dot(got[photo][0], want[photo][0]) for photo in want]):.4f}"
    kept = [is_among(box, got.get(photo, [])) for photo, boxes in want.items() for box in boxes if box["score"] > 0.4]
    return f"mAP50-95 {mean_average_precision(got, dataset):.4f}, agreement {numpy.mean(kept):.3f}"


def report(model: str, args: argparse.Namespace, folder: Path) -> None:
    task = run("info", f"model={model}")["task"]
    photos = sorted((args.dataset / "val2017").iterdir())
    halves = [photos[0::2], photos[1::2]]
    for number, half in enumerate(halves):
        (folder / str(number)).mkdir()
        for photo in half:
            (folder / str(number) / photo.name).symlink_to(photo.resolve())
    want = outputs(model, task, args.dataset, folder, half=False)
    print(f"{model} fp32: {verdict(task, want, want, args.dataset)}", flush=True)
    for precision in args.precisions.split(","):
        got = outputs(model, task, args.dataset, folder, half=True) if precision == "half" else {}
        for number in range(0 if precision == "half" else 2):
            quantized = folder / f"{precision}-{number}.pt"
            run(
                "quantize",
                f"model={model}",
                f"recipe={precision}",
                f"calib={folder / str(number)}",
                f"out={quantized}",
                *args.key,
            )
            found = outputs(str(quantized), task, args.dataset, folder, half=precision == "w8a8")
            got |= {int(photo.stem): found.get(int(photo.stem), []) for photo in halves[1 - number]}
        print(f"{model} {precision}: {verdict(task, got, want, args.dataset)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--precisions", default="half,w8a8")
    parser.add_argument("--key", action="append", default=[], help="a further key for `libreyolo quantize`")
    args = parser.parse_args()
    for model in args.models:
        with tempfile.TemporaryDirectory() as folder:
            report(model, args, Path(folder))


if __name__ == "__main__":
    main()
