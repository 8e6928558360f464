"""Runs a folder of images through a model on a Ray cluster, and prints a line of JSON for each.

usage: predict_folder.py MODEL FOLDER [WORKERS]

Every node needs the package, and must see the model and the folder at the same paths.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ray
from libreyolo_cpp import LibreYOLO

IMAGES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff")


class Detector:
    def __init__(self, model: LibreYOLO) -> None:
        self.model = model

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        try:
            answer = {"detections": self.model(row["item"]).summary()}
        except ValueError as error:  # One bad file does not end the job.
            answer = {"error": str(error)}  # type: ignore[dict-item, unused-ignore]
        return {"line": json.dumps({"path": row["item"]} | answer)}


def predict_folder(model: str, folder: str, workers: int) -> Iterator[str]:
    paths = sorted(str(path) for path in Path(folder).resolve().rglob("*") if path.suffix.lower() in IMAGES)
    # The model travels as its path. Ray restarts a worker that dies, and repeats its unfinished images.
    rows = ray.data.from_items(paths).map(
        Detector,
        fn_constructor_args=[LibreYOLO(model, threads=1)],
        compute=ray.data.ActorPoolStrategy(size=workers),
        num_cpus=1,
    )
    return (row["line"] for row in rows.iter_rows())


if __name__ == "__main__":
    for line in predict_folder(sys.argv[1], sys.argv[2], int(sys.argv[3]) if len(sys.argv) > 3 else 2):
        print(line)
