"""Points and boxes in the forms that Python LibreYOLO takes."""

from typing import Any

import numpy as np

from . import _native


def add_prompts(options: _native.Options, points: Any, labels: Any, bboxes: Any) -> int:
    """`points` is [x, y], one such for each object, or a list of them for each. Returns the number of objects."""
    boxes = np.asarray([] if bboxes is None else bboxes, np.float32)
    places = np.asarray([] if points is None else points, np.float32)
    if (boxes.size and boxes.shape[-1:] != (4,)) or (places.size and places.shape[-1:] != (2,)) or places.ndim > 3:
        raise ValueError("a point is [x, y], and a box [x1, y1, x2, y2].")
    boxes = boxes.reshape(-1, 1, 4)
    if places.ndim < 3:
        places = places.reshape(-1, 1, 2) if places.size else np.zeros((len(boxes), 0, 2), np.float32)
    marks = np.ones(places.shape[:2]) if labels is None else np.asarray(labels)
    if marks.size != places.size // 2 or not np.isin(marks, (0, 1)).all():
        raise ValueError("labels needs 1 or 0 for each point.")
    if len(boxes) not in (0, len(places)):
        raise ValueError(f"points has {len(places)} object(s), and bboxes {len(boxes)}. Give one box for each.")
    for i, rows in enumerate(np.dstack([places, marks.reshape(places.shape[:2])])):
        options.add_prompt(rows.tolist(), boxes[i].tolist() if len(boxes) else [])
    return len(places)
