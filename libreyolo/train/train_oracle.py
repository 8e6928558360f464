"""Python LibreYOLO's answers for the training tests. Needs libreyolo 1.6.0.

train_oracle.py step MODEL BATCH OUT    the loss terms, gradients and optimiser groups of one batch
train_oracle.py transformers FOLDER BATCH OUT    the same from transformers, for a new DETR or ViT
train_oracle.py predict MODEL IMAGE     whether Python opens and runs a model
train_oracle.py resume LAST             a prediction with a run's best.pt, and its second epoch
"""

import importlib
import logging
import os
import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any
from unittest import mock

os.environ["HF_HUB_OFFLINE"] = "1"

import torch

from libreyolo import SAMPLE_IMAGE, LibreYOLO

TRAINERS = {
    "yolox": "YOLOX", "yolo9": "YOLO9", "yolo9_e2e": "YOLO9E2E", "yolo9_p2": "YOLO9P2", "dfine": "DFINE",
    "deim": "DEIM", "deimv2": "DEIMv2", "rtdetr": "RTDETR", "rtdetrv2": "RTDETRv2", "rtdetrv4": "RTDETRv4",
    "rfdetr": "RFDETR", "resnet": "ResNet", "segformer": "Segformer", "yolonas": "YOLONAS",
}  # fmt: skip
FIXED_DRAW = 0.7  # Moves every noisy box, and changes no class.


def fixed_draws(*shape: Any, **_: Any) -> torch.Tensor:
    """Stands in for torch.rand. trainer_test.cc has the same numbers."""
    sides = tuple(shape[0]) if len(shape) == 1 else shape
    at = torch.arange(sides[-1] * sides[-2])
    numbers = (((at * at * 37 + at * 1013 + 200) % 4093).to(torch.float32) + 0.37) / 4096
    return numbers.to(torch.float64).view(sides[-2:]).expand(sides).clone()


def fixed_dropout(x: torch.Tensor, p: float, *_: Any) -> torch.Tensor:
    return x * (fixed_draws(x.shape) >= p) / (1 - p) if p > 0 else x


def padded(parts: list[torch.Tensor]) -> torch.Tensor:
    """The first part is the longest."""
    whole = torch.zeros(len(parts), *parts[0].shape)
    for place, part in zip(whole, parts, strict=True):
        if len(part):
            place[: len(part)] = part
    return whole


def targets_for(family: str, task: str, batch: dict[str, Any]) -> torch.Tensor:
    if task == "semantic":
        return torch.stack(batch["maps"]).long() % 256
    targets = padded(batch["objects"])
    if task == "classify":
        return targets[:, 0, 0].long()
    if family.startswith("yolo9") or family in ("rtdetr", "rtdetrv2"):
        label, centre, size = targets.split([1, 2, 2], 2)
        corners = torch.cat([centre - size / 2, centre + size / 2], 2) / batch["images"].shape[1]
        return torch.cat([label.where(size[..., :1] > 0, -1), corners], 2)
    return targets


def trainer_for(model: Any) -> Any:
    module, name = "trainer", TRAINERS[model.FAMILY]
    if model.FAMILY == "yolonas" and model.task != "detect":
        module, name = f"{model.task}_trainer", name + {"pose": "Pose", "obb": "OBB"}[model.task]
    kind = getattr(importlib.import_module(f"libreyolo.models.{model.FAMILY}.{module}"), name + "Trainer")
    more = {"num_keypoints": model.num_keypoints} if model.task == "pose" else {}
    trainer = kind(model=model.model, wrapper_model=model, size=model.size, num_classes=3, device="cpu", **more)
    trainer.on_setup()
    if model.FAMILY == "resnet":
        trainer.class_weights = torch.tensor([0.5, 1, 2])
    return trainer


def weighted_terms(trainer: Any, outputs: dict[str, Any]) -> dict[str, float]:
    terms = {name: float(value) for name, value in trainer.get_loss_components(outputs).items()}
    if trainer.get_model_family() == "rfdetr":  # It alone reports its terms before their weights.
        terms = summed_over_stages(outputs, trainer.criterion.weight_dict)
    return terms | {"total": float(outputs["total_loss"])}


def summed_over_stages(losses: dict[str, Any], weights: dict[str, float]) -> dict[str, float]:
    terms: dict[str, float] = defaultdict(float)
    for key, value in losses.items():
        name = re.sub(r"_(\d+|enc)$", "", key)
        if name in weights:
            terms[name.removeprefix("loss_")] += float(value) * weights[name]
    return dict(terms)


def step(path: str, batch_path: str, out: str) -> None:
    batch, model = torch.load(batch_path, weights_only=True), LibreYOLO(path, device="cpu")
    family, network = model.FAMILY, model.model
    if family == "yolo9":
        model._maybe_enable_aux_from_path(path, 0.25)
    if family == "yolox":
        network.head.use_l1 = True
    trainer = trainer_for(model)
    trainer.current_epoch = batch["epoch"]

    torch.set_default_dtype(torch.float64)
    network.train().double()
    images = batch["images"].permute(0, 3, 1, 2).contiguous().double()
    masks = padded(batch["masks"]) if model.task == "segment" else None
    with (
        mock.patch("torch.Tensor.float", lambda x: x.double()),
        mock.patch("torch.rand", fixed_draws),
        mock.patch("torch.nn.functional.dropout", fixed_dropout),
        mock.patch("torch.rand_like", lambda x, **_: torch.full(x.shape, FIXED_DRAW)),
        mock.patch("torch.randint_like", lambda x, *_, dtype=None: torch.ones_like(x, dtype=dtype)),
    ):
        outputs = trainer.on_forward(images, targets_for(family, model.task, batch), masks)
    outputs["total_loss"].backward()

    parameters = {name.removeprefix("model."): one for name, one in network.named_parameters()}
    names = {id(one): name for name, one in parameters.items()}
    answer: dict[str, Any] = {
        "terms": weighted_terms(trainer, outputs),
        "gradients": {name: one.grad.float() for name, one in parameters.items() if one.grad is not None},
        "groups": [
            f"{index} {names[id(one)]} {group['weight_decay']:.3g} {group['lr'] / trainer.effective_lr:.3g}"
            for index, group in enumerate(trainer._setup_optimizer().param_groups)
            for one in group["params"]
        ],
    }
    torch.save(answer, out)


def classifier_stages(network: Any, images: torch.Tensor, labels: torch.Tensor) -> list[Any]:
    loss = network(images, labels=labels).loss
    return [(loss, {"loss_ce": loss})]


def detr_stages(network: Any, images: torch.Tensor, labels: list[Any]) -> list[Any]:
    """The loss of each layer. With `auxiliary_loss`, transformers would also put a norm between the layers."""
    layers: list[torch.Tensor] = []
    for layer in network.model.decoder.layers:
        layer.register_forward_hook(lambda _, __, output: layers.append(output))
    network(images)
    return [
        network.loss_function(
            network.class_labels_classifier(x), labels, "cpu", network.bbox_predictor(x).sigmoid(), network.config
        )[:2]
        for x in map(network.model.decoder.layernorm, layers)
    ]


def transformers(folder: str, batch_path: str, out: str) -> None:
    """Saves the model in FOLDER/weights, and its gradient as a model in FOLDER/gradients."""
    library, batch = importlib.import_module("transformers"), torch.load(batch_path, weights_only=True)
    images, names = batch["images"].permute(0, 3, 1, 2).double(), dict(enumerate("abc"))
    torch.manual_seed(0)
    labels: Any = padded(batch["objects"])[:, 0, 0].long()
    if Path(folder).name == "vit":
        config = library.ViTConfig(
            hidden_size=192, num_attention_heads=3, intermediate_size=768, layer_norm_eps=1e-6, id2label=names
        )
        network = library.ViTForImageClassification(config)
    else:
        network = library.DetrForObjectDetection(library.DetrConfig(dropout=0.0, id2label=names))
        for name, one in network.named_parameters():  # New queries are alike, so all matches would be ties.
            if "query_position" in name or "decoder" in name or "bbox" in name:
                one.data += torch.randn_like(one) * (1 if "query" in name else 0.05)
        rows = [one.reshape(-1, 5).double() for one in batch["objects"]]
        labels = [{"class_labels": one[:, 0].long(), "boxes": one[:, 1:] / images.shape[3]} for one in rows]
    network.save_pretrained(Path(folder, "weights"))

    torch.set_default_dtype(torch.float64)
    network.train().double().requires_grad_()
    stages = (
        detr_stages(network, images, labels) if isinstance(labels, list) else classifier_stages(network, images, labels)
    )
    total = sum(loss for loss, _ in stages)
    total.backward()
    for one in network.parameters():
        one.data = one.grad
    network.float().save_pretrained(Path(folder, "gradients"))
    losses = {f"{name}_{i}": value for i, (_, parts) in enumerate(stages) for name, value in parts.items()}
    terms = summed_over_stages(losses, {"loss_ce": 1, "loss_bbox": 5, "loss_giou": 2})
    torch.save({"terms": terms | {"total": float(total)}}, out)


def predict(path: str, image: str) -> None:
    """Prints the model's task and classes. Warnings about its tensors go to standard error."""
    logging.basicConfig(level=logging.WARNING)
    model = LibreYOLO(path, device="cpu")
    model.predict(image)
    print(model.task, *model.names.values())


def resume(last: str) -> None:
    LibreYOLO(str(Path(last).with_name("best.pt")), device="cpu").predict(SAMPLE_IMAGE)
    LibreYOLO(last, device="cpu").train(resume=True, epochs=2, workers=0, device="cpu")
    state = torch.load(last, weights_only=True)
    print("epoch", state["epoch"], "updates", state["ema_updates"])


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
