"""PyTorch's and Python LibreYOLO's side of open_test.cc.

usage: open_oracle.py write|check FOLDER [FOLDER_OF_TORCH_FILES]

`write` makes FOLDER/in from FOLDER/yolox.pt and FOLDER/yolo9.pt. `check` compares the files that
we then saved in FOLDER/out with what Python makes of the same inputs.
"""

import argparse
import random
import re
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from libreyolo.models.autoconvert import autoconvert_upstream_checkpoint
from libreyolo.utils.serialization import validate_checkpoint_metadata

from libreyolo import SAMPLE_IMAGE, LibreYOLO


def load(path: Path | str) -> Any:
    return torch.load(path, map_location="cpu", weights_only=True)


def trainer(checkpoint: dict[str, Any]) -> dict[str, Any]:
    weights = [torch.nn.Parameter(torch.rand(3, 2))]
    optimizer = torch.optim.AdamW(weights)
    weights[0].sum().backward()
    optimizer.step()
    grid = torch.arange(24.0).reshape(4, 6)
    types = [torch.half, torch.bfloat16, torch.float8_e4m3fn, torch.int8, torch.uint16, torch.bool]
    return checkpoint | {
        "epoch": 3,
        "optimizer": optimizer.state_dict(),
        "train_model": {key: value * 2 for key, value in checkpoint["model"].items()},
        "ema": checkpoint["model"],
        "scaler": None,
        "rng_state": {"torch": torch.get_rng_state(), "python": random.getstate(), "big": 3**70},
        "config": {"data": "données.yaml", "lr": 1e-5, "ids": {1, 2}, "raw": b"\0\xff"},
        "views": [grid.T, grid[1:, ::2], grid[0].expand(2, 6), grid[:0], grid[2, 3]],
        "types": [grid.to(dtype) for dtype in types],
        "objects": [torch.Size([1, 2]), torch.device("cpu"), torch.float16, 1 + 2j],
    }


def numbered(weights: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Returns YOLO9 weights under MultimediaTechLab's names."""
    layers = dict.fromkeys(re.match(r"head|\w+\.\w+", key)[0] for key in weights)  # type: ignore[index]
    order = (
        "conv0 conv1 elan1 backbone.down2 elan2 down3 elan3 down4 elan4 spp - - elan_up1 - - "
        "elan_up2 down1 - elan_down1 neck.down2 - elan_down2 head"
    ).split()
    result = {"22.heads.0.anc2vec.anc2vec.weight": torch.arange(16.0)}
    for key, tensor in weights.items():
        layer = next(name for name in layers if key.startswith(name + "."))
        number = next(i for i, name in enumerate(order) if f".{layer}".endswith(f".{name}"))
        inner = key[len(layer) + 1 :]
        if layer == "head":
            inner = re.sub(r"^cv2\.(\d)", r"heads.\1.anchor_conv", inner)
            inner = re.sub(r"^cv3\.(\d)", r"heads.\1.class_conv", inner)
        result[f"{number}." + inner.replace("cv", "conv").replace(".m.", ".bottleneck.")] = tensor
    return result


def write(folder: Path) -> None:
    yolox, yolo9 = load(folder / "yolox.pt"), load(folder / "yolo9.pt")
    inputs = folder / "in"
    inputs.mkdir()
    torch.save(trainer(yolox), inputs / "trainer.pt")
    halves = {k: v.half() if v.is_floating_point() else v for k, v in yolox["model"].items()}
    labels = argparse.Namespace(class_names=["a", "b", "c", "spare"])
    extra = {"start_epoch": 300, "exp": Path("exps/nano.py"), "args": labels}
    torch.save({"model": halves} | extra, inputs / "megvii.pt")
    torch.save(numbered(yolo9["model"]), inputs / "v9-t.pt")


def assert_same(got: Any, want: Any, where: str) -> None:
    if isinstance(want, np.ndarray | np.generic):
        assert got == "<stand-in>", where
    elif isinstance(want, torch.Tensor):
        assert (got.dtype, got.shape) == (want.dtype, want.shape), where
        bits = [t.detach().flatten().clone().view(torch.uint8) for t in (got, want)]
        assert torch.equal(*bits), where
    elif isinstance(want, dict):
        assert set(got) == set(want), (where, set(got) ^ set(want))
        for key in want:
            assert_same(got[key], want[key], f"{where}/{key}")
    elif isinstance(want, list | tuple):
        assert type(got) is type(want), where
        for index, pair in enumerate(zip(got, want, strict=True)):
            assert_same(*pair, f"{where}/{index}")
    else:
        assert type(got) is type(want) and got == want, (where, got, want)


def check(folder: Path) -> None:
    theirs, ours = folder / "in/trainer.pt", folder / "out/trainer.pt"
    assert_same(load(ours), load(theirs), "trainer")
    assert validate_checkpoint_metadata(load(ours)) == []
    boxes = [LibreYOLO(str(p), device="cpu")(SAMPLE_IMAGE, conf=0.01).boxes for p in (theirs, ours)]
    assert len(boxes[0]) > 0 and torch.equal(boxes[0].data, boxes[1].data)
    for name in ("megvii.pt", "v9-t.pt"):
        copy = shutil.copy(folder / "in" / name, folder / name)
        want, got = load(autoconvert_upstream_checkpoint(str(copy))), load(folder / "out" / name)
        assert_same(got | {"libreyolo_version": ""}, want | {"libreyolo_version": ""}, name)


def check_torch_files(copies: Path, originals: Path) -> None:
    for copy in copies.iterdir():
        # These are known files, and weights_only=True takes neither protocol 4 nor a Namespace.
        want = torch.load(originals / copy.name, map_location="cpu", weights_only=False)
        if isinstance(want, dict):
            want = {k: vars(v) if isinstance(v, argparse.Namespace) else v for k, v in want.items()}
        assert_same(load(copy), want, copy.name)


if sys.argv[1] == "write":
    write(Path(sys.argv[2]))
elif len(sys.argv) == 3:
    check(Path(sys.argv[2]))
else:
    check_torch_files(Path(sys.argv[2]), Path(sys.argv[3]))
