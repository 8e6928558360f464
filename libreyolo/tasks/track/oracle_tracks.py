"""Prints scenes of detections, with the ids that Python LibreYOLO's trackers give them.

usage: oracle_tracks.py FOLDER SHARED    FOLDER gets the frames. SHARED may be empty.

A scene is a line of keys and values, and its number of frames. A frame is its image's path or `-`, a count, and that
many times `x1 y1 x2 y2 confidence id`, where id 0 means no track.
"""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from libreyolo.tracking import BoTSortTracker, ByteTracker, OCSortTracker
from libreyolo.utils.results import Boxes, Results
from numpy.typing import NDArray

TRACKERS = {"bytetrack": ByteTracker, "botsort": BoTSortTracker, "ocsort": OCSortTracker}
Frame = tuple[NDArray[Any], NDArray[np.uint8] | None]  # Rows of a box and a confidence, and the pixels.
Settings = dict[str, float]
BYTE_SETTINGS: list[Settings] = [
    {},
    {"track_buffer": 5, "fuse_score": 0},
    {"track_buffer": 0},
    {"minimum_consecutive_frames": 3, "frame_rate": 7},
    {"track_buffer": 8, "minimum_consecutive_frames": 2, "fuse_score": 0},
]
OC_SETTINGS: list[Settings] = [
    {},
    {"use_byte": 1},
    {"max_age": 4, "min_hits": 1, "delta_t": 1},
    {"inertia": 0.5, "iou_threshold": 0.2, "min_hits": 0},
]


def crowd(seed: int) -> Iterator[Frame]:
    """Thirty objects cross a small field, hide for a while, and are seen with noise or twice."""
    random = np.random.default_rng(seed)
    centre, speed = random.uniform(0, 400, (30, 2)), random.normal(0, 3, (30, 2))
    size, hidden = random.uniform(20, 90, (30, 2)), np.zeros(30, bool)
    for _ in range(120):
        centre = (centre + speed) % 400
        size *= random.uniform(0.97, 1.03, size.shape)
        hidden ^= random.random(30) < np.where(hidden, 0.15, 0.05)
        seen = np.hstack([centre - size / 2, centre + size / 2])[~hidden] + 100
        seen = np.vstack([seen, seen[random.random(len(seen)) < 0.05]])
        yield np.hstack([seen + random.normal(0, 1, seen.shape), random.uniform(0.05, 0.95, (len(seen), 1))]), None


def shaking_camera(seed: int) -> Iterator[Frame]:
    """The camera jumps by as much as its objects measure, so they are lost unless that is made up for."""
    random = np.random.default_rng(seed)
    layers = (
        cv2.resize(random.random((side, side)), (900, 900), interpolation=cv2.INTER_CUBIC) for side in (12, 40, 120)
    )
    ground = np.clip(85 * sum(layers, np.zeros((900, 900))), 0, 255).astype(np.uint8)
    places, speed = random.uniform(250, 550, (15, 2)), random.normal(0, 1, (15, 2))
    for _ in range(40):
        places += speed
        view = cv2.getRotationMatrix2D((400, 400), random.normal(0, 1), random.uniform(0.98, 1.02))
        view[:, 2] += random.uniform(-12, 12, 2) - (120, 190)
        centres = (places @ view[:, :2].T + view[:, 2])[random.random(15) < 0.9]
        boxes = np.hstack([centres - 12, centres + 12, random.uniform(0.6, 0.95, (len(centres), 1))])
        yield boxes, cv2.warpAffine(ground, view, (560, 420))


def public_detections(file: Path) -> Iterator[Frame]:
    rows = np.loadtxt(file, delimiter=",")
    rows[:, 4:6] += rows[:, 2:4]
    return ((rows[rows[:, 0] == number, 2:7], None) for number in range(1, int(rows[:, 0].max()) + 1))


def print_scene(name: str, settings: Settings, scene: Iterable[Frame], stem: str = "") -> None:
    frames = list(scene)
    if name == "botsort" and not stem:
        settings = settings | {"enable_cmc": 0}
    tracker = TRACKERS[name](**settings)
    print("tracker", name, *(word for pair in settings.items() for word in pair))
    print(len(frames))
    for number, (rows, pixels) in enumerate(frames):
        table = torch.tensor(rows, dtype=torch.float32)
        # The class carries each detection's index through the tracker.
        results = Results(Boxes(table[:, :4], table[:, 4], torch.arange(len(table)).float()), (400, 400))
        tracked = tracker.update(results) if pixels is None else tracker.update(results, pixels)
        ids = dict(zip(tracked.boxes.cls.int().tolist(), tracked.track_id.tolist(), strict=True))
        if pixels is not None:
            cv2.imwrite(f"{stem}{number}.png", pixels)
        print("-" if pixels is None else f"{stem}{number}.png", len(table))
        for index, row in enumerate(table.tolist()):
            print(*row, ids.get(index, 0))


def main() -> None:
    folder, shared = sys.argv[1:]
    for name in TRACKERS:
        for seed, settings in enumerate(2 * (OC_SETTINGS if name == "ocsort" else BYTE_SETTINGS)):
            print_scene(name, settings, crowd(seed))
        if shared:
            print_scene(name, {}, public_detections(Path(shared, "data/mot/TUD-Campus/det.txt")))
    for seed in range(2):
        print_scene("botsort", {"cmc_downscale": seed + 1}, shaking_camera(seed), f"{folder}/{seed}-")


if __name__ == "__main__":
    main()
