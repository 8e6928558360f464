"""Runs the command for the tests of servers and cameras, which all stay on this machine."""

import http.client
import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[2]
BIN = ROOT / "bazel-bin"
COMMAND = BIN / "tools/libreyolo"


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


class Server:
    def __init__(self, *keys: str, cwd: Path, env: Mapping[str, str] | None = None) -> None:
        command = [str(COMMAND), "serve", "port=0", "--json", "--quiet", *keys]
        self.process = subprocess.Popen(command, cwd=cwd, stdout=subprocess.PIPE, env={**os.environ, **(env or {})})
        assert self.process.stdout
        with self.process.stdout:
            first = json.loads(self.process.stdout.readline())
        if "url" not in first:
            self.process.wait()
            raise RuntimeError(f"{first['message']} {first['suggestion']}")
        self.url: str = first["url"]
        self.port = int(self.url.rpartition(":")[2])

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def ask(self, path: str, body: bytes | None = None, headers: Mapping[str, str] | None = None) -> Reply:
        return ask(self.port, path, body, headers)

    def metric(self, name: str, *labels: str) -> float:
        """Adds up the samples that have all these labels."""
        lines = self.ask("/metrics").body.decode().splitlines()
        chosen = (line for line in lines if line.startswith(name + "{") and all(label in line for label in labels))
        return sum(float(line.rpartition(" ")[2]) for line in chosen)

    def megabytes(self) -> float:
        return megabytes_of(self.process.pid)


def megabytes_of(pid: int) -> float:
    (kilobytes,) = re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kilobytes) / 1024


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait_until(is_so: Callable[[], object], seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not is_so():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.01)


class Run:
    """A command that goes on until it is stopped. `lines` gathers its JSON, and `log` is its standard error."""

    def __init__(self, *words: str, cwd: Path) -> None:
        self._errors = tempfile.TemporaryFile("w+")
        self.process = subprocess.Popen(
            [COMMAND, *words, "--json"], cwd=cwd, stdout=subprocess.PIPE, stderr=self._errors
        )
        self.lines: list[Any] = []
        self.log = ""
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def _read(self) -> None:
        assert self.process.stdout
        with self.process.stdout:
            for line in self.process.stdout:
                if line.endswith(b"\n"):
                    self.lines.append(json.loads(line))

    def frames(self, stream: str) -> list[Any]:
        return [line for line in self.lines if line.get("stream") == stream and "results" in line]

    def stop(self, how: int = signal.SIGINT) -> int:
        self.process.send_signal(how)
        code = self.process.wait(60)
        self._reader.join()
        self._errors.seek(0)
        self.log = self._errors.read()
        return code

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, *_: object) -> None:
        with self._errors:
            self.stop(signal.SIGKILL)


def ask(port: int, path: str, body: bytes | None = None, headers: Mapping[str, str] | None = None) -> Reply:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
    try:
        connection.request("GET" if body is None else "POST", path, body, dict(headers or {}))
        response = connection.getresponse()
        return Reply(response.status, response.headers, response.read())
    finally:
        connection.close()


def build(*targets: str) -> None:
    subprocess.run([ROOT / "bazelw", "build", "--show_result=0", *targets], cwd=ROOT, check=True, capture_output=True)


def write_seeded(folder: Path, **cases: str) -> None:
    """Writes NAME.pt and NAME.png for each case of tools/parity."""
    build("//tools:libreyolo", "//tools/parity:write_inputs", "//tools/parity:write_task_inputs")
    for name, case in cases.items():
        writer = "write_inputs" if (ROOT / f"tools/parity/recorded/{case}.json").exists() else "write_task_inputs"
        subprocess.run([BIN / "tools/parity" / writer, case, folder], check=True, capture_output=True)
        (folder / "model.pt").rename(folder / f"{name}.pt")
        (folder / "image.png").rename(folder / f"{name}.png")


def predicted(*keys: str, cwd: Path) -> Any:
    """What the command gives."""
    return json.loads(subprocess.check_output([COMMAND, "predict", "--json", "--quiet", *keys], cwd=cwd))
