"""Training runs in the program libreyolo-torch, so that its LibTorch never meets a torch of this process."""

import json
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ERRORS = {"config": ValueError, "data": ValueError, "model": ValueError, "io": OSError}


def as_word(key: str, value: Any) -> str:
    if isinstance(value, list | tuple):
        value = ("x" if key == "imgsz" else ",").join(map(str, value))
    return f"{key}={value}"


def relay_until_done(child: "subprocess.Popen[str]") -> None:
    """A notebook shows only what is written to sys.stderr."""
    for line in child.stderr or ():
        print(line, end="", file=sys.stderr, flush=True)
    child.wait()


def run_training(keys: dict[str, Any]) -> dict[str, Any]:
    """Returns the JSON of `libreyolo train`. Ctrl-C lets the run save itself, and is then raised."""
    program = shutil.which("libreyolo-torch")
    if not program:
        raise RuntimeError(
            "Training needs LibTorch: unpack libreyolo.tar.gz and libreyolo-torch.tar.gz, and put their bin on PATH."
        )
    words = [as_word(key, value) for key, value in keys.items() if value is not None]
    with (
        tempfile.TemporaryFile("w+") as output,
        # In a session of its own, it gets one interrupt from us and no second one from the terminal.
        subprocess.Popen(
            [program, "train", "--json", *words],
            stdout=output,
            stderr=None if sys.stderr.isatty() else subprocess.PIPE,
            errors="replace",
            start_new_session=True,
        ) as child,
    ):
        try:
            relay_until_done(child)
        except KeyboardInterrupt:
            child.send_signal(signal.SIGINT)
            relay_until_done(child)
        finally:
            child.kill()
        output.seek(0)
        answer: dict[str, Any] = json.loads(output.read() or "{}")
    if child.returncode == 0:
        return answer
    code = answer.get("error", "")
    message = f"{answer.get('message', f'{program} ended with {child.returncode}.')} {answer.get('suggestion') or ''}"
    if code == "interrupted":
        raise KeyboardInterrupt(message.strip())
    kind = TypeError if code == "config_unknown_key" else ERRORS.get(code.partition("_")[0], RuntimeError)
    raise kind(message.strip())


def summary_of(answer: dict[str, Any]) -> dict[str, Any]:
    """The command's answer, with the keys that Python LibreYOLO's `train` returns."""
    lines = Path(answer["save_dir"], "metrics.jsonl").read_text().splitlines()
    losses = [json.loads(line)["train/loss"] for line in lines]
    return answer | {
        "final_loss": losses[-1],
        "epoch_losses": losses,
        "best_mAP50": answer["best_metrics"]["mAP50"],
        "best_mAP50_95": answer["best_metrics"]["mAP50_95"],
        "best_checkpoint": answer["best_weights"],
        "last_checkpoint": answer["last_weights"],
    }
