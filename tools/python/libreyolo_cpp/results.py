"""What a prediction returns, with Python LibreYOLO's names."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from .parts import PER_DETECTION, Array, parts_of
from .sources import Frame


class Boxes:
    """Rows of x1, y1, x2, y2, confidence and class, in pixels of the image, most confident first."""

    def __init__(self, rows: NDArray[np.float32], orig_shape: tuple[int, int], ids: Any = None) -> None:
        self._rows: Any = rows.view(Array)
        self.orig_shape = orig_shape
        self.id: Any = None if ids is None else np.asarray(ids, np.int64).view(Array)

    @property
    def xyxy(self) -> Any:
        return self._rows[:, :4]

    @property
    def conf(self) -> Any:
        return self._rows[:, 4]

    @property
    def cls(self) -> Any:
        return self._rows[:, 5]

    @property
    def xywh(self) -> Any:
        low, high = self._rows[:, :2], self._rows[:, 2:4]
        return np.hstack([(low + high) / 2, high - low]).view(Array)

    @property
    def xyxyn(self) -> Any:
        return self.xyxy / np.array(self.orig_shape[::-1] * 2, np.float32)

    @property
    def xywhn(self) -> Any:
        return self.xywh / np.array(self.orig_shape[::-1] * 2, np.float32)

    @property
    def is_track(self) -> bool:
        return self.id is not None

    @property
    def data(self) -> Any:
        """When tracking, the id comes before the confidence."""
        return np.insert(self._rows, 4, self.id, axis=1) if self.is_track else self._rows

    def cpu(self) -> "Boxes":
        return self

    numpy = cpu

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> "Boxes":
        rows = np.atleast_1d(np.arange(len(self))[index])
        return Boxes(self._rows[rows], self.orig_shape, self.id[rows] if self.is_track else None)

    def __iter__(self) -> Iterator["Boxes"]:
        return (self[i] for i in range(len(self)))

    def __repr__(self) -> str:
        return f"Boxes({np.asarray(self.data)!r})"


class Results:
    """The results for one image or frame."""

    # Each task fills its own; parts.py has their types.
    masks: Any = None
    keypoints: Any = None
    obb: Any = None
    gaze: Any = None
    probs: Any = None
    points: Any = None
    ocr: Any = None
    semantic_mask: Any = None
    depth_map: Any = None
    normal_map: Any = None
    matte: Any = None
    edges: Any = None
    restored: Any = None
    panoptic: Any = None
    embeddings: Any = None
    _found: _native.Found | None = None
    tracks: Any = None  # When tracking: a `Tracks`.

    def __init__(self, frame: Frame, boxes: Boxes, names: dict[int, str], speed: dict[str, float]) -> None:
        self._frame, self.boxes, self.names, self.speed = frame, boxes, names, speed
        self.path, self.frame_idx, self.orig_shape = frame.path, frame.number, boxes.orig_shape
        self.saved_path: str | None = None
        # For a frame of a video. Only live ones have the wall clock.
        self.stream: str | None = None if frame.number is None else frame.stem
        self.time: float | None = None if frame.number is None else frame.seconds
        self.timestamp = frame.timestamp

    def _complete(self, found: _native.Found) -> None:
        self._found = found
        vars(self).update(parts_of(found.fields(), self.boxes._rows, self.orig_shape))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_found": None}

    @property
    def track_id(self) -> Any:
        return self.boxes.id

    @property
    def orig_img(self) -> NDArray[np.uint8]:
        """In BGR."""
        pixels = self._frame.pixels
        return np.ascontiguousarray(
            pixels[..., [0, 0, 0] if pixels.shape[2] < 3 else [0, 1, 2] if self._frame.bgr else [2, 1, 0]]
        )

    def summary(self, normalize: bool = False, decimals: int = 5) -> list[dict[str, Any]]:
        def scored(label: int, confidence: float) -> dict[str, Any]:
            return {"name": self.names[label], "class": label, "confidence": round(float(confidence), decimals)}

        if self.probs is not None:
            return [scored(label, self.probs.data[label]) for label in self.probs.top5]
        if self.points is not None:
            return [
                scored(int(label), conf) | {"point": {"x": x, "y": y}}
                for x, y, label, conf in self.points.data.tolist()
            ]
        if self.panoptic is not None:
            return [scored(one["category_id"], one["score"]) | one for one in self.panoptic.segments_info]
        if self.ocr is not None:
            lines = zip(self.ocr.texts, self.ocr.conf.tolist(), self.ocr.data.tolist(), strict=True)
            return [{"text": text, "confidence": conf, "polygon": corners} for text, conf, corners in lines]
        rows = []
        for i, corners in enumerate((self.boxes.xyxyn if normalize else self.boxes.xyxy).tolist()):
            label = int(self.boxes.cls[i])
            rows.append(
                {
                    "name": self.names.get(label, f"class_{label}"),
                    "class": label,
                    "confidence": round(float(self.boxes.conf[i]), decimals),
                    "box": {
                        key: round(value, decimals)
                        for key, value in zip(("x1", "y1", "x2", "y2"), corners, strict=True)
                    },
                }
                | ({"track_id": int(self.boxes.id[i])} if self.boxes.is_track else {})
                | ({"track_class": self.names.get(self.tracks.visible[i].track_class)} if self.tracks else {})
                | {
                    name: part.data[i].tolist()
                    for name in PER_DETECTION[1:]
                    if (part := getattr(self, name)) is not None
                }
            )
        return rows

    def to_json(self, normalize: bool = False, decimals: int = 5) -> str:
        return json.dumps(self.summary(normalize, decimals))

    def annotated(self) -> NDArray[np.uint8]:
        """The image with its results, in RGB. After indexing or pickling, only with the boxes."""
        if self._found is not None:
            return self._found.picture(
                self._frame.pixels, self._frame.bgr, self.boxes.id.tolist() if self.boxes.is_track else []
            )
        rows = self.summary() if len(self.boxes) else []
        labels = [
            f"{'#' + str(row['track_id']) + ' ' if 'track_id' in row else ''}{row['name']} {row['confidence']:.2f}"
            for row in rows
        ]
        colours = [row.get("track_id", row["class"]) for row in rows]
        return _native.draw(self._frame.pixels, self._frame.bgr, self.boxes._rows, labels, colours)

    def plot(self, *, pil: bool = False) -> Any:
        """The same in BGR, or as a Pillow image."""
        if not pil:
            return np.ascontiguousarray(self.annotated()[..., ::-1])
        from PIL import Image

        return Image.fromarray(self.annotated())

    def save(self, path: str | Path) -> str:
        _native.write_image(path, self.annotated())
        self.saved_path = str(path)
        return self.saved_path

    def cpu(self) -> "Results":
        return self

    numpy = cpu

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, index: Any) -> "Results":
        chosen = Results(self._frame, self.boxes[index], self.names, self.speed)
        vars(chosen).update({name: part[index] for name in PER_DETECTION if (part := getattr(self, name)) is not None})
        return chosen

    def __iter__(self) -> Iterator["Results"]:
        return (self[i] for i in range(len(self)))

    def __repr__(self) -> str:
        return f"Results(path={self.path!r}, orig_shape={self.orig_shape}, boxes={len(self)})"
