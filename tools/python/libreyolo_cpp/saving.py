"""Writing annotated images and videos as their results pass by."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from . import _native
from .results import Results
from .sources import STILLS


def new_run_folder(first: Path, exist_ok: bool = False) -> Path:
    """`first`, or if that is taken, the same with 2, 3 and so on."""
    return _native.new_run_folder(first, bool(exist_ok))


def saved(all_results: Iterator[Results], target: Path, extension: str, sources: list[Path]) -> Iterator[Results]:
    """`target` is a folder, or ends like an image or a video. No two sources get one name, and none is replaced.

    `sources` has the files that are yet to be read. It may grow, and is emptied here.
    """
    taken: set[Path] = set()

    def path_for(results: Results, ending: str) -> Path:
        first = target if target.suffix.lower() in (*STILLS, ".mp4") else target / f"{results._frame.stem}{ending}"
        taken.update(file.resolve() for file in sources)
        sources.clear()
        taken.add(Path(results.path or "").resolve())
        names = (first.with_stem(f"{first.stem}_{n}") if n > 1 else first for n in itertools.count(1))
        path = next(name for name in names if name.resolve() not in taken)
        taken.add(path.resolve())
        return path

    for (video, _), group in itertools.groupby(all_results, lambda one: (one.frame_idx is not None, one.path)):
        writer = None
        try:
            for results in group:
                if not video:
                    results.save(path_for(results, extension))
                else:
                    if not writer:
                        path = path_for(results, ".mp4")
                        writer = _native.VideoWriter.create(path, results.orig_shape, results._frame.fps)
                    writer.add(results.annotated(), results._frame.seconds)
                    results.saved_path = str(path)
                yield results
        finally:
            if writer:
                writer.finish()
