"""Records what Python LibreYOLO detects with our seeded checkpoints, for parity_test to replay.

Build //tools/parity:write_inputs, then run this with a Python that has libreyolo 1.6.0.
Arguments are prefixes of the cases to record, such as `yolox` or `yolo9_t`; the default is all.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
WRITE_INPUTS = HERE.parent.parent / "bazel-bin/tools/parity/write_inputs"
OPTIONS = {"conf": 0.01, "iou": 0.45, "max_det": 8}


def add_tables(path: Path) -> None:
    """Python's DEIMv2 insists on finding its anchors in the file, where we compute them."""
    import torch

    from libreyolo import LibreDEIMv2

    checkpoint = torch.load(path, weights_only=True)
    if checkpoint["model_family"] == "deimv2":
        fresh = LibreDEIMv2(None, size=checkpoint["size"], device="cpu").model.state_dict()
        checkpoint["model"] |= {key: fresh[key] for key in ("decoder.anchors", "decoder.valid_mask")}
        torch.save(checkpoint, path)


def detect(folder: Path) -> list[dict[str, Any]]:
    from libreyolo import LibreYOLO

    add_tables(folder / "model.pt")
    model = LibreYOLO(str(folder / "model.pt"), device="cpu")
    model.model.eval()  # With another class count, Python leaves some families in training mode.
    boxes = model.predict(str(folder / "image.png"), imgsz=320, **OPTIONS).boxes
    rows = zip(boxes.xyxy.tolist(), boxes.conf.tolist(), boxes.cls.tolist(), strict=True)
    return [
        {"box": [round(v, 3) for v in box], "score": round(score, 6), "class": int(label)} for box, score, label in rows
    ]


def main() -> None:
    os.environ["HF_HUB_OFFLINE"] = "1"
    for case in subprocess.check_output([WRITE_INPUTS], text=True).split():
        if not case.startswith(tuple(sys.argv[1:]) or ""):
            continue
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([WRITE_INPUTS, case, folder], check=True)
            record = OPTIONS | {"images": {"image.png": detect(Path(folder))}}
        text = json.dumps(record).replace('{"box"', '\n {"box"').replace(" \n", "\n")
        (HERE / "recorded" / f"{case}.json").write_text(text + "\n")


if __name__ == "__main__":
    main()
