"""Python LibreYOLO's answers for the training tests. Needs libreyolo 1.6.0.

train_oracle.py step MODEL BATCH OUT    the loss terms, gradients and optimiser groups of one batch
train_oracle.py resume LAST             a prediction with a run's best.pt, and its second epoch
"""

import importlib
import os
import sys
from pathlib import Path
from typing import Any
from unittest import mock

os.environ["HF_HUB_OFFLINE"] = "1"

import torch

from libreyolo import SAMPLE_IMAGE, LibreYOLO

TRAINERS = {"yolox": "YOLOX", "yolo9": "YOLO9", "dfine": "DFINE", "deim": "DEIM", "deimv2": "DEIMv2"}
FIXED_DRAW = 0.7  # Moves every noisy box, and changes no class.


def targets_for(family: str, objects: list[torch.Tensor], side: int) -> torch.Tensor:
    targets = torch.zeros(len(objects), max(map(len, objects)), 5)
    targets[..., 0] = -1 if family == "yolo9" else 0
    for padded, rows in zip(targets, objects, strict=True):
        label, low, high = rows.split([1, 2, 2], 1)
        box = [low / side, high / side] if family == "yolo9" else [(low + high) / 2, high - low]
        padded[: len(rows)] = torch.cat([label, *box], 1)
    return targets


def step(path: str, batch_path: str, out: str) -> None:
    batch, model = torch.load(batch_path, weights_only=True), LibreYOLO(path, device="cpu")
    family, network = model.FAMILY, model.model
    if family == "yolo9":
        model._maybe_enable_aux_from_path(path, 0.25)
    if family == "yolox":
        network.head.use_l1 = True
    kind = getattr(importlib.import_module(f"libreyolo.models.{family}.trainer"), TRAINERS[family] + "Trainer")
    trainer = kind(model=network, wrapper_model=model, size=model.size, num_classes=model.nb_classes, device="cpu")
    trainer.on_setup()
    trainer.current_epoch = batch["epoch"]
    torch.set_default_dtype(torch.float64 if batch["float64"] else torch.float32)
    network.train().to(torch.get_default_dtype())
    images = batch["images"].permute(0, 3, 1, 2).contiguous().to(torch.get_default_dtype())
    with (
        mock.patch("torch.Tensor.float", lambda x: x.to(torch.get_default_dtype())),
        mock.patch("torch.rand_like", lambda x, **_: torch.full(x.shape, FIXED_DRAW)),
        mock.patch("torch.randint_like", lambda x, *_, dtype=None: torch.ones_like(x, dtype=dtype)),
    ):
        outputs = trainer.on_forward(images, targets_for(family, batch["objects"], images.shape[3]))
    outputs["total_loss"].backward()
    names = {id(value): name for name, value in network.named_parameters()}
    answer: dict[str, Any] = {
        "terms": {name: float(value) for name, value in trainer.get_loss_components(outputs).items()},
        "gradients": {name: one.grad.float() for name, one in network.named_parameters() if one.grad is not None},
        "groups": [[names[id(one)] for one in group["params"]] for group in trainer._setup_optimizer().param_groups],
    }
    torch.save(answer, out)


def resume(last: str) -> None:
    LibreYOLO(str(Path(last).with_name("best.pt")), device="cpu").predict(SAMPLE_IMAGE)
    LibreYOLO(last, device="cpu").train(resume=True, epochs=2, workers=0, device="cpu")
    state = torch.load(last, weights_only=True)
    print("epoch", state["epoch"], "updates", state["ema_updates"])


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
