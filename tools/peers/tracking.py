#!/usr/bin/env python3
"""Measures tracking. Run it with a Python that has libreyolo 1.6.0, motmetrics and our own package.

usage: tracking.py speed CHECKPOINT VIDEO   four copies at once, against a folder of the frames and Python's `track`
       tracking.py score SEQUENCE           each tracker of both, on a folder with MOTChallenge's det.txt and gt.txt
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cv2
import libreyolo_cpp
import motmetrics
import numpy as np
import torch
from benchmark import COMMAND
from libreyolo.tracking import BoTSortTracker, ByteTracker, OCSortTracker
from libreyolo.utils.results import Boxes, Results

import libreyolo

COPIES, ROUNDS = 4, 3
Tracked = list[tuple[int, Any]]  # Ids with their corners.


def write_frames(video: Path, folder: Path) -> int:
    capture, count = cv2.VideoCapture(str(video)), 0
    while (frame := capture.read()[1]) is not None:
        for copy in range(COPIES):
            cv2.imwrite(str(folder / f"{copy}-{count}.jpg"), frame)
        count += 1
    return count


def speed(checkpoint: Path, video: Path, folder: Path) -> None:
    frames = write_frames(video, folder)
    copies = [str(shutil.copyfile(video, folder.parent / f"{copy}{video.suffix}")) for copy in range(COPIES)]
    theirs = libreyolo.LibreYOLO(str(checkpoint.resolve(strict=True)), device="cpu")

    def ours(*words: str) -> int:
        subprocess.run([COMMAND, *words, f"model={checkpoint}", "--json"], check=True, stdout=subprocess.DEVNULL)
        return COPIES * frames

    sides: dict[str, Callable[[], int]] = {
        "track, four files at once": lambda: ours("track", "source=" + ",".join(copies), "at_once"),
        "predict, a folder": lambda: ours("predict", f"source={folder}"),
        "Python's track, once loaded": lambda: sum(1 for _ in theirs.track(str(video))),
    }
    rates: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(ROUNDS):
        for name, side in sides.items():
            start = time.perf_counter()
            rates[name].append(side() / (time.perf_counter() - start))
    for name, values in rates.items():
        print(f"{name}: {statistics.median(values):.1f} frames/s ({min(values):.1f}-{max(values):.1f})")


def our_tracks(name: str, frames: list[Any]) -> Iterator[Tracked]:
    tracker = libreyolo_cpp.Tracker(name)
    for rows in frames:
        yield [(track.id, track.xyxy) for track in tracker.update_boxes(rows).visible]


def their_tracks(name: str, frames: list[Any]) -> Iterator[Tracked]:
    tracker = (
        BoTSortTracker(enable_cmc=False)
        if name == "botsort"
        else {"bytetrack": ByteTracker, "ocsort": OCSortTracker}[name]()
    )
    for rows in map(torch.tensor, frames):
        tracked = tracker.update(Results(Boxes(rows[:, :4], rows[:, 4], rows[:, 5]), (480, 640)))
        yield list(zip(tracked.track_id.tolist(), tracked.boxes.xyxy.tolist(), strict=True))


def score(sequence: Path) -> None:
    found, truth = (np.loadtxt(sequence / name, delimiter=",") for name in ("det.txt", "gt.txt"))
    numbers = range(1, int(truth[:, 0].max()) + 1)
    found[:, 4:6] += found[:, 2:4]
    found[:, 7] = 0
    frames = [found[found[:, 0] == number, 2:8].astype(np.float32) for number in numbers]
    for name in ("bytetrack", "botsort", "ocsort"):
        for side, tracks in (("ours", our_tracks), ("Python's", their_tracks)):
            tally = motmetrics.MOTAccumulator(auto_id=True)
            for number, tracked in zip(numbers, tracks(name, frames), strict=True):
                real = truth[truth[:, 0] == number]
                boxes = np.array([(x1, y1, x2 - x1, y2 - y1) for _, (x1, y1, x2, y2) in tracked]).reshape(-1, 4)
                costs = 1 - motmetrics.distances.boxiou(real[:, None, 2:6], boxes[None])
                tally.update(real[:, 1], [one for one, _ in tracked], np.where(costs > 0.5, np.nan, costs))
            scores = motmetrics.metrics.create().compute(tally, metrics=["idf1", "mota"], return_dataframe=False)
            print(f"{name}, {side}: IDF1 {scores['idf1']:.3f}, MOTA {scores['mota']:.3f}")


def main() -> None:
    match sys.argv[1:]:
        case ["speed", checkpoint, video]:
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "frames").mkdir()
                speed(Path(checkpoint), Path(video), Path(folder, "frames"))
        case ["score", sequence]:
            score(Path(sequence))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
