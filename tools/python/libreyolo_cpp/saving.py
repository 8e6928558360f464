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

    videos: dict[tuple[str | None, str | None], tuple[_native.VideoWriter, Path, bool]] = {}  # With whether it is live.
    try:
        for results in all_results:
            key = results.path, results.stream
            # Live sources take turns, but a file is over once another begins.
            if results.timestamp is None:
                for over in [other for other, (_, _, live) in videos.items() if other != key and not live]:
                    videos.pop(over)[0].finish()
            if results.stream is None:
                results.save(path_for(results, extension))
            else:
                if key not in videos:
                    path, live = path_for(results, ".mp4"), results.timestamp is not None
                    videos[key] = (
                        _native.VideoWriter.create(path, results.orig_shape, results._frame.fps, live),
                        path,
                        live,
                    )
                writer, path, _ = videos[key]
                writer.add(results.annotated(), results._frame.seconds)
                results.saved_path = str(path)
            yield results
    finally:
        for writer, _, _ in videos.values():
            writer.finish()
