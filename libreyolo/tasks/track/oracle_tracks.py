"""Prints seeded scenes of detections, with the ids that Python LibreYOLO's ByteTrack gives them.

A scene is `track_buffer minimum_consecutive_frames fuse_score frames`. A frame is a count, and that
many times `x1 y1 x2 y2 confidence id`, where id 0 means no track.
"""

import numpy as np
import torch
from libreyolo.tracking import ByteTracker
from libreyolo.utils.results import Boxes, Results

FRAMES = 120


def print_scene(seed: int, buffer: int, minimum: int, fuse: bool) -> None:
    """Thirty objects cross a small field, hide for a while, and are seen with noise or twice."""
    random = np.random.default_rng(seed)
    centre, speed = random.uniform(0, 400, (30, 2)), random.normal(0, 3, (30, 2))
    size, hidden = random.uniform(20, 90, (30, 2)), np.zeros(30, bool)
    tracker = ByteTracker(track_buffer=buffer, minimum_consecutive_frames=minimum, fuse_score=fuse)
    print(buffer, minimum, int(fuse), FRAMES)
    for _ in range(FRAMES):
        centre = (centre + speed) % 400
        size *= random.uniform(0.97, 1.03, size.shape)
        hidden ^= random.random(30) < np.where(hidden, 0.15, 0.05)
        seen = np.hstack([centre - size / 2, centre + size / 2])[~hidden]
        seen = np.vstack([seen, seen[random.random(len(seen)) < 0.05]])
        boxes = torch.tensor(seen + random.normal(0, 1, seen.shape), dtype=torch.float32)
        scores = torch.tensor(random.uniform(0.05, 0.95, len(boxes)), dtype=torch.float32)
        # The class carries each detection's index through the tracker.
        tracked = tracker.update(Results(Boxes(boxes, scores, torch.arange(len(boxes)).float()), (400, 400)))
        ids = dict(zip(tracked.boxes.cls.int().tolist(), tracked.track_id.tolist(), strict=True))
        print(len(boxes))
        for index, (box, score) in enumerate(zip(boxes.tolist(), scores.tolist(), strict=True)):
            print(*box, score, ids.get(index, 0))


if __name__ == "__main__":
    for number, settings in enumerate(2 * [(30, 1, True), (5, 1, False), (0, 1, True), (30, 3, True), (8, 2, False)]):
        print_scene(number, *settings)
