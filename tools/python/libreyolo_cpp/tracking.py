"""Trackers and counters. libreyolo/tracker.h and counter.h describe what they do."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from . import _native
from .results import Boxes, Results


class Track(NamedTuple):
    id: int
    detection_index: int  # Among the frame's detections, before tracking.
    xyxy: tuple[float, float, float, float]
    conf: float
    track_class: int  # By a vote over its life.
    age: int  # In frames.
    sightings: int
    first_time: float
    last_time: float


class Tracks:
    """The tracks that a frame shows, in the order of its boxes, and those that ended with it."""

    def __init__(self, update: _native.TrackUpdate) -> None:
        self._update = update
        self.visible = [Track(*one) for one in update.visible()]
        self.ended = [Track(*one) for one in update.ended()]

    def __getstate__(self) -> dict[str, Any]:
        return {"visible": self.visible, "ended": self.ended}


class Tracker:
    """Use one for each stream. `settings` are Python LibreYOLO's keys, and `fps` is the stream's usual rate."""

    def __init__(self, tracker: str = "bytetrack", *, fps: float = 30, **settings: Any) -> None:
        if not fps > 0:
            raise ValueError("fps must be above 0.")
        self._tracker = _native.Tracker.create(1 / fps, settings | {"tracker": tracker})

    def update(self, results: Results, time: float | None = None) -> Results:
        """Returns the results that belong to tracks, with `boxes.id` and `tracks`. `time` is in seconds."""
        frame = results._frame
        rows = np.ascontiguousarray(results.boxes._rows)
        tracks = Tracks(self._tracker.advance(rows, math.nan if time is None else time, frame.pixels, frame.bgr))
        indices = [track.detection_index for track in tracks.visible]
        tracked = results[indices]
        tracked.boxes = Boxes(rows[indices], results.orig_shape, [track.id for track in tracks.visible])
        if results._found is not None:
            tracked._complete(results._found.selected(indices))
        tracked.tracks = tracks
        return tracked

    def update_boxes(self, rows: Any, time: float | None = None) -> Tracks:
        """Takes rows of x1, y1, x2, y2, confidence and class from any detector."""
        table = np.ascontiguousarray(rows, np.float32)
        if table.size and table.shape[1:] != (6,):
            raise ValueError(f"rows have six numbers each, but their shape is {table.shape}.")
        return Tracks(self._tracker.advance(table.reshape(-1, 6), math.nan if time is None else time, None, False))

    def end_all(self) -> Tracks:
        return Tracks(self._tracker.end_all())


class Event(NamedTuple):
    event: str  # "forward", "backward", "enter" or "leave".
    region: str
    track_id: int
    class_id: int
    dwell: float  # In seconds, for "leave".


class Counter:
    """Use one for each stream. It takes named lines and zones: x1, y1, x2, y2 and so on, in pixels or fractions."""

    def __init__(self, lines: Mapping[str, Any] | None = None, zones: Mapping[str, Any] | None = None) -> None:
        self._regions = [
            (name, np.reshape(points, (-1, 2)).tolist())
            for kind in (lines, zones)
            for name, points in (kind or {}).items()
        ]
        for number, (name, points) in enumerate(self._regions):
            if (len(points) == 2) != (number < len(lines or {})):
                raise ValueError(f"{name}: it has {len(points)} point(s). A line has two, and a zone more.")
        self._counter = _native.Counter.create(self._regions)

    def update(self, tracked: Results | Tracks, shape: tuple[int, int] | None = None) -> list[Event]:
        """Takes each frame of a tracker. `Tracks` need the frame's height and width beside them."""
        tracks, shape = (tracked.tracks, tracked.orig_shape) if isinstance(tracked, Results) else (tracked, shape)
        if tracks is None or shape is None:
            raise ValueError("give the results of tracking, or Tracks with the frame's shape.")
        return [Event(*one) for one in self._counter.update(tracks._update, shape[:2])]

    def counts(self, class_id: int | None = None) -> dict[str, dict[str, float]]:
        """As the command prints them, for one class or for all."""
        counts: dict[str, dict[str, float]] = {}
        for (name, points), tally in zip(self._regions, self._counter.tallies(class_id), strict=True):
            forward, backward, entered, occupancy, dwell, longest = tally
            of_zone = {
                "entered": entered,
                "occupancy": occupancy,
                "mean_dwell": dwell / max(entered, 1),
                "max_dwell": longest,
            }
            counts[name] = {"forward": forward, "backward": backward} if len(points) == 2 else of_zone
        return counts


class TrackedFrames(Iterator[Results]):
    """What `track` returns: an iterator that can also be indexed, as in `model.track(frame, persist=True)[0]`."""

    def __init__(self, frames: Iterator[Results]) -> None:
        self._frames = frames
        self._read: list[Results] = []  # Those from `_first` on that indexing has asked for.
        self._first = self._next = 0

    def __next__(self) -> Results:
        if self._next < self._first + len(self._read):
            results = self._read[self._next - self._first]
        else:
            results = next(self._frames)
            self._read, self._first = [results], self._next
        self._next += 1
        return results

    def __getitem__(self, index: int) -> Results:
        while (index < 0 or index >= self._first + len(self._read)) and (
            results := next(self._frames, None)
        ) is not None:
            self._read.append(results)
        if 0 <= index < self._first:
            raise IndexError("that frame has been passed. Keep the frames with list().")
        return self._read[index if index < 0 else index - self._first]

    def close(self) -> None:
        """Completes a video that is being saved."""
        getattr(self._frames, "close", lambda: None)()
