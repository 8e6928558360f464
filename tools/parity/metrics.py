"""Compares `val` on each task with Python LibreYOLO's, and with pycocotools for masks and keypoints.

usage: metrics.py COMMAND WRITE_TASK_INPUTS PHOTOS [CASE...]    Run it with a Python that has libreyolo 1.6.0.

Untrained models score nothing on true labels, so the labels here are Python's own predictions, disturbed.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from record_tasks import load

CASES = {
    "dfine_segment_n": 1e-3,
    "yolonas_pose_n": 1e-3,
    "rtdetrv2_obb_n": 1e-3,
    "resnet_classify_18": 1e-6,
    "segformer_semantic_b0": 1e-3,
    "zipdepth_depth_b": 1e-3,
    "moge2_normal_s": 1e-3,
    "nafnet_restore_s": 1e-3,
    "birefnet_matte_t": 1e-3,
    "teed_edge_t": 1e-3,
    "fomo_point_s": 1e-3,
    "ppocr_ocr_t": 1e-6,
    "eomt_panoptic_s": 1e-3,
}
random = np.random.default_rng(1)


def blotches(shape: tuple[int, ...]) -> Any:
    return cv2.resize(random.normal(size=(6, 6, *shape[2:])), shape[1::-1], interpolation=cv2.INTER_CUBIC)


def dense_label(task: str, result: Any) -> tuple[str, Any]:
    name = {"semantic": "semantic_mask", "edge": "edges", "restore": "restored", "matte": "matte"}.get(
        task, task + "_map"
    )
    found = np.asarray(getattr(result, name).data, np.float64)
    noise = blotches(found.shape)
    if task == "semantic":
        return "masks", np.where(noise > 1, 255, np.where(noise < -0.7, 1, found)).astype(np.uint8)
    if task == "depth":
        depth = 20 / (1 + 3 * (found - found.min()) / np.ptp(found)) * np.exp(0.2 * noise)
        return "depths", np.where(noise > 1.5, 0, 256 * depth).astype(np.uint16)
    if task == "normal":
        vectors = found + 0.2 * noise
        vectors /= np.linalg.norm(vectors, axis=-1, keepdims=True)
        return "normals", ((vectors[..., ::-1] + 1) / 2 * 65535).astype(np.uint16)
    if task == "restore":
        return "targets", (found + 20 * noise).clip(0, 255).astype(np.uint8)[..., ::-1]
    marked = (found - found.mean()) / found.std() + noise > (1.5 if task == "edge" else 0)
    return task + "s", 255 * marked.astype(np.uint8)


def annotations_of(task: str, result: Any) -> list[dict[str, Any]]:
    rows = []
    for i, (x1, y1, x2, y2, _, label) in enumerate(np.asarray(result.boxes.data)[:12].tolist()):
        row = {
            "category_id": int(label),
            "bbox": [x1, y1, x2 - x1, y2 - y1],
            "iscrowd": 0,
            "area": (x2 - x1) * (y2 - y1),
        }
        if task == "pose":
            points = np.asarray(result.keypoints.data[i], np.float64)
            points[:, :2] += random.normal(size=(len(points), 2)) * row["area"] ** 0.5 * 0.01 * i
            points[:, 2] = 2 * (random.random(len(points)) < (0 if i == 3 else 0.8))
            row |= {"keypoints": points.ravel().tolist(), "num_keypoints": int(points[:, 2].sum() / 2)}
        else:
            mask = (np.asarray(result.masks.data[i]) & (blotches(result.orig_shape) < 2 - i / 6)).astype(np.uint8)
            outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
            polygons = [(one.ravel() + 0.3).tolist() for one in outlines if len(one) > 2]
            if not polygons:
                continue
            runs = coco_masks.encode(np.asfortranarray(mask))
            outline = polygons if i % 2 else runs | {"counts": runs["counts"].decode()}
            row |= {"segmentation": outline, "area": int(mask.sum()), "iscrowd": int(i == 4)}
        rows.append(row)
    return rows


def panoptic_label(result: Any, file: Path) -> dict[str, Any]:
    found = np.asarray(result.panoptic.data)
    noise = blotches(found.shape)
    ids = np.where(noise > 1.3, 0, np.where(noise < -0.9, 70000, 300 * found)).astype(np.uint32)
    Image.fromarray(ids.view(np.uint8).reshape(*ids.shape, 4)[..., :3]).save(file)
    classes = {300 * one["id"]: one["category_id"] for one in result.panoptic.segments_info} | {70000: 1}
    parts = [
        {"id": key, "category_id": label, "iscrowd": int(key == 600), "area": int((ids == key).sum())}
        for key, label in classes.items()
    ]
    return {"file_name": file.name, "segments_info": [part for part in parts if part["area"]]}


def label_rows(task: str, result: Any) -> str:
    size = np.array(result.orig_shape[::-1])
    if task == "point":
        found = np.asarray(result.points.data)[::2]
        rows = [(one[2], *(one[:2] / size + random.normal(size=2) * 0.006), 0.02, 0.02) for one in found]
    else:
        corners = np.asarray(result.obb.xyxyxyxy)[:20] / size
        rows = [
            (label, *(one + random.normal(size=2) * 0.004).ravel())
            for label, one in zip(result.obb.cls, corners, strict=False)
        ]
    return "".join(
        f"{int(row[0])} {' '.join(map(str, row[1:]))}\n"
        for row in rows
        if 0.02 < min(row[1:3]) and 0 < min(row[1:]) and max(row[1:]) < 0.98
    )


def make_dataset(root: Path, model: Any, about: dict[str, Any], photos: list[Path]) -> Path:
    task, side = about["task"], about["imgsz"][0]
    folder, split = "inputs" if task == "restore" else "images", "" if task == "matte" else "val"
    coco: dict[str, Any] = {
        "images": [],
        "annotations": [],
        "categories": [{"id": i, "name": name, "isthing": int(i < 2)} for i, name in model.names.items()],
    }

    def made(name: str) -> Path:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        return root / name

    for number, photo in enumerate(photos):
        # Python resizes otherwise in `val` than in `predict`, so box tasks get images that need no resizing.
        size = (side, side) if task in ("segment", "pose", "obb", "point") else (208, 144)
        picture, image = Image.open(photo).convert("RGB").resize(size), made(f"{folder}/{split}/{number}.png")
        picture.save(image)
        result = model.predict(str(image), conf=0.01, **({} if task == "restore" else {"imgsz": side}))
        if task == "classify":
            for rank, label in enumerate(result.probs.top5):
                picture.rotate(3 * rank).save(made(f"val/{model.names[label]}/{number}.png"))
                picture.save(made(f"train/{model.names[label]}/0.png"))
            picture.save(made(f"val/{model.names[result.probs.top1]}/{number}b.png"))
        elif task in ("segment", "pose"):
            coco["images"].append({"id": number, "file_name": image.name, "width": side, "height": side})
            coco["annotations"] += [
                row | {"image_id": number, "id": 100 * number + i + 1}
                for i, row in enumerate(annotations_of(task, result))
            ]
        elif task == "panoptic":
            coco["images"].append({"id": number, "file_name": image.name})
            coco["annotations"].append(panoptic_label(result, made(f"ids/{number}.png")) | {"image_id": number})
        elif task in ("obb", "point"):
            made(f"labels/val/{number}.txt").write_text(label_rows(task, result))
        elif task == "ocr":
            regions = [
                {
                    "polygon": (np.asarray(result.ocr.data[i]) + 0.7 * i).tolist(),
                    "text": (text + "\u3000", text + "x", "###")[(i + number) % 3],
                }
                for i, text in enumerate(result.ocr.texts)
            ]
            with made("labels/val.jsonl").open("a") as lines:
                print(json.dumps({"image": image.name, "regions": regions}), file=lines)
        else:
            name, label = dense_label(task, result)
            cv2.imwrite(str(made(f"{name}/{split}/{number}.png")), label)
    if task in ("classify", "ocr", "matte"):
        return root
    keys: dict[str, Any] = {
        "path": str(root),
        "train": f"{folder}/val",
        "val": f"{folder}/val",
        "names": list(model.names.values()),
        "masks_dir": "masks",
    }
    if coco["images"]:
        made("val.json").write_text(json.dumps(coco))
        keys |= {"annotations": {"val": "val.json"}} | ({"panoptic_dir": "ids"} if task == "panoptic" else {})
    made("data.yaml").write_text(json.dumps(keys | ({"kpt_shape": [17, 3]} if task == "pose" else {})))
    return root / "data.yaml"


def by_pycocotools(task: str, root: Path, predictions: Path) -> dict[str, float]:
    truth = COCO(str(root / "val.json"))
    rows = [{key: value for key, value in row.items() if key != "bbox"} for row in json.loads(predictions.read_text())]
    scoring = COCOeval(truth, truth.loadRes(rows), "segm" if task == "segment" else "keypoints")
    scoring.evaluate()
    scoring.accumulate()
    scoring.summarize()
    names = (
        "mAP50_95 mAP50 mAP75 mAP_small mAP_medium mAP_large AR1 AR10 AR100"
        if task == "segment"
        else "mAP50_95 mAP50 mAP75 mAP_medium mAP_large AR100"
    )
    return dict(zip(names.split(), scoring.stats, strict=False))


def agrees(case: str, peer: str, ours: dict[str, float], theirs: dict[str, float], slack: float) -> bool:
    print(case, peer, *(f"{key} {ours[key]:.5g}/{value:.5g}" for key, value in theirs.items()), file=sys.stderr)
    telling = any(value not in (-1, 0, 1) for value in theirs.values())
    return telling and all(abs(ours[key] - value) <= slack * max(1, abs(value)) for key, value in theirs.items())


def check(case: str, root: Path) -> bool:
    command, write_inputs, photos = sys.argv[1:4]
    subprocess.run([write_inputs, case, root], check=True)
    about = json.loads((root / "about.json").read_text())
    task = about["task"]
    model = load(root / "model.pt", about)
    if task == "matte":
        model.input_size = about["imgsz"][0]  # Its `val` ignores imgsz.
    data = make_dataset(root / "set", model, about, sorted(Path(photos).iterdir())[: 1 if task == "matte" else 4])
    keys = [f"model={root}/model.pt", f"data={data}", f"project={root}", "name=ours", "save_json=true", "--json"]
    ours = json.loads(subprocess.run([command, "val", *keys], stdout=subprocess.PIPE, check=False).stdout)
    if "error" in ours:
        raise RuntimeError(ours)
    good = task not in ("segment", "pose") or agrees(
        case, "pycocotools", ours["metrics"], by_pycocotools(task, root / "set", root / "ours/predictions.json"), 1e-6
    )
    theirs = model.val(data=str(data), imgsz=about["imgsz"][0], batch=1, workers=0, conf=0.001, iou=0.6, verbose=False)
    # The tasks with boxes have other names for their own figures, and other precisions.
    own = {"segment": "(M)", "obb": "(OBB)", "pose": "keypoints"}.get(task, "")
    shared = {
        key: float(theirs[f"metrics/{key}"]) for key in ours["metrics"] if f"metrics/{key}" in theirs and own in key
    }
    return agrees(case, "Python", ours["metrics"], shared, CASES[case]) and good


def main() -> int:
    os.environ["HF_HUB_OFFLINE"] = "1"
    failed = []
    for case in sys.argv[4:] or CASES:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            try:
                failed += [] if check(case, Path(folder)) else [case]
            except Exception as error:
                failed.append(f"{case} ({error!r})")
    print("Failed:", failed, file=sys.stderr)
    return len(failed)


if __name__ == "__main__":
    sys.exit(main())
