"""What the tasks other than detection add to Results, with Python LibreYOLO's names."""

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native

PER_DETECTION = ("masks", "keypoints", "obb", "gaze")


class Array(np.ndarray):  # type: ignore[misc, type-arg, unused-ignore]
    """A NumPy array that also answers the calls which scripts make on torch tensors."""

    def numpy(self) -> NDArray[Any]:
        return np.asarray(self)

    def cpu(self) -> "Array":
        return self

    detach = cpu

    def long(self) -> Any:
        return self.astype(np.int64)

    def int(self) -> Any:
        return self.astype(np.int32)

    def float(self) -> Any:
        return self.astype(np.float32)


class Part:
    """An array, as `data`, with the shape of the image that it is of."""

    def __init__(self, data: Any, orig_shape: tuple[int, int]) -> None:
        self.data: Any = np.asarray(data).view(Array)
        self.orig_shape = orig_shape

    @property
    def array(self) -> NDArray[Any]:
        return np.asarray(self.data)

    def cpu(self) -> "Part":
        return self

    numpy = cpu

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: Any) -> "Part":
        chosen = copy.copy(self)
        chosen.data = self.data[np.atleast_1d(np.arange(len(self))[index])]
        return chosen


def column(index: Any) -> Any:
    return property(lambda part: part.data[..., index])


class Masks(Part):
    @property
    def xy(self) -> list[NDArray[np.float64]]:
        """The corners of each mask's largest part, in pixels."""
        planes = (np.ascontiguousarray(mask[..., None], np.uint8) for mask in self.array)
        return [np.array(_native.largest_outline(plane), np.float64).reshape(-1, 2) for plane in planes]

    @property
    def xyn(self) -> list[NDArray[np.float64]]:
        return [corners / np.array(self.orig_shape[::-1]) for corners in self.xy]


class Keypoints(Part):
    xy, conf = column(slice(2)), column(2)
    xyn = property(lambda part: part.xy / np.array(part.orig_shape[::-1], np.float32))


class OBB(Part):
    xywhr, conf, cls = column(slice(5)), column(5), column(6)

    @property
    def xyxyxyxy(self) -> Any:
        x, y, width, height, angle = self.xywhr.T[..., None]
        offsets = width * [-0.5, 0.5, 0.5, -0.5] + 1j * height * [-0.5, -0.5, 0.5, 0.5]
        corners = x + 1j * y + offsets * np.exp(1j * angle)
        return np.stack([corners.real, corners.imag], -1).astype(np.float32).view(Array)


class Gaze(Part):
    pitch, yaw = column(0), column(1)


class Points(Part):
    xy, cls, conf = column(slice(2)), column(2), column(3)


class Probs(Part):
    top5 = property(lambda part: np.argsort(-part.data, kind="stable")[:5].tolist())
    top1 = property(lambda part: part.top5[0])
    top5conf = property(lambda part: part.data[part.top5])
    top1conf = property(lambda part: part.data[part.top1])


class TextLines(Part):
    """`data` has the four corners of each."""

    def __init__(self, lines: list[Any], orig_shape: tuple[int, int]) -> None:
        super().__init__(np.array([line[0] for line in lines], np.float32).reshape(-1, 4, 2), orig_shape)
        self._lines = lines
        self.texts: list[str] = [line[1] for line in lines]
        self.conf, self.det_conf = (np.array([line[i] for line in lines], np.float32) for i in (2, 3))

    def __getitem__(self, index: Any) -> "TextLines":
        return TextLines([self._lines[i] for i in np.atleast_1d(np.arange(len(self))[index])], self.orig_shape)


class Panoptic(Part):
    """`data` has each pixel's segment id, and 0 where there is none."""

    def __init__(self, found: tuple[Any, list[Any]], orig_shape: tuple[int, int]) -> None:
        super().__init__(found[0], orig_shape)
        self.segments_info = [
            dict(zip(("id", "category_id", "isthing", "score"), row, strict=True)) for row in found[1]
        ]
        self.segment_ids = [row[0] for row in found[1]]

    def segment_mask(self, segment_id: int) -> Any:
        return self.data == segment_id


class Embeddings(Part):
    dim = property(lambda part: part.data.shape[-1])

    def similarity(self, other: Any) -> Any:
        """The cosines with another's rows, or with one vector."""
        vectors = np.asarray(other.data if isinstance(other, Part) else other, np.float32)
        return self.data @ (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).T


def parts_of(fields: dict[str, Any], boxes: Any, orig_shape: tuple[int, int]) -> dict[str, Part]:
    kinds: dict[str, type[Part]] = {"keypoints": Keypoints, "obb": OBB, "gaze": Gaze, "points": Points}
    kinds |= {"masks": Masks, "probs": Probs, "ocr": TextLines, "panoptic": Panoptic, "embeddings": Embeddings}
    if "obb" in fields:
        fields["obb"] = np.hstack([fields["obb"], boxes[:, 4:]])
    if "ocr" in fields:
        lines = zip(fields["ocr"], fields.pop("ocr_texts"), *fields.pop("ocr_scores").T, strict=True)
        fields["ocr"] = list(lines)
    if "panoptic" in fields:
        rows = fields.pop("segments_info").tolist()
        segments = [(int(number), int(label), bool(thing), score) for number, label, thing, score in rows]
        fields["panoptic"] = (fields["panoptic"], segments)
    return {name: kinds.get(name, Part)(data, orig_shape) for name, data in fields.items()}
