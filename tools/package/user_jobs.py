"""What the tests of the release files share: running programs, and a user's first three jobs."""

import contextlib
import json
import subprocess
import sys
import urllib.request
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BIN = ROOT / "bazel-bin"
Words = Sequence[str | Path]


def run_in(folder: Path, *words: object, **options: Any) -> str:
    done = subprocess.run([str(word) for word in words], cwd=folder, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{words}: {done.stdout[-3000:]}{done.stderr[-6000:]}"
    return str(done.stdout)


def build(*words: str) -> None:
    run_in(ROOT, ROOT / "bazelw", "build", *words)


def installed(lock: str) -> Path:
    locks = ROOT / "third_party/conda"
    return Path(run_in(ROOT, sys.executable, "-B", locks / "install.py", locks / f"{lock}.lock").strip())


@contextlib.contextmanager
def serving(command: Words, folder: Path) -> Iterator[str]:
    """Gives the URL of a server on a free port."""
    words = [*command, "port=0", "--json"]
    with subprocess.Popen(words, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            assert server.stdout
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.terminate()
    assert server.returncode == 0


def assert_serves(command: Words, folder: Path, image: Path) -> None:
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with serving(command, folder) as url, without_proxy.open(f"{url}/predict?conf=0.001", image.read_bytes()) as reply:
        assert json.load(reply)["results"][0]["detections"]


def assert_tracks_and_serves(command: Words, folder: Path) -> None:
    """`folder` has model.pt and image.png. The command writes a video, and then tracks in it."""
    run_in(folder, *command, "track", "model=model.pt", "source=image.png", "output_path=clip.mp4")
    run_in(folder, *command, "track", "model=model.pt", "source=clip.mp4", "save_mot", "output_path=tracked")
    assert (folder / "tracked/clip.txt").read_text()
    assert_serves([*command, "serve", "model=model.pt"], folder, folder / "image.png")
