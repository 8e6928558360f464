"""Opens our seeded checkpoints of the families that take a prompt in Python LibreYOLO, for record_tasks.py.

Most of them open only a snapshot in weights/, so this writes one in the working directory.
"""

import dataclasses
import gzip
import json
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import transformers
from safetensors.torch import save_file

About = dict[str, Any]
Tensors = dict[str, Any]


def snapshot(kind: Any, about: About) -> Path:
    folder = Path("weights", kind.FILENAME_PREFIX + about["size"])
    folder.mkdir(parents=True)
    (folder / "config.json").write_text("{}")
    (folder / ".libreyolo_snapshot_complete").write_text(json.dumps({"repo": kind.HF_REPOS[about["size"]]}))
    return folder


def fill(network: Any, tensors: Tensors, unused: tuple[str, ...]) -> None:
    missing, extra = network.load_state_dict(tensors, strict=False)
    if wrong := extra + [name for name in missing if not any(part in name for part in unused)]:
        raise ValueError(f"tensors that only one side has: {wrong[:9]}")


def owlv2(about: About, tensors: Tensors) -> Any:
    from libreyolo.models.clip.tokenizer import SimpleTokenizer
    from libreyolo.models.openvocab import LibreOWLv2
    from libreyolo.models.owlv2.nn import OWLV2_DIMS

    dims, settings, side = OWLV2_DIMS[about["size"]], about["settings"], about["imgsz"][0]

    def tower(width: int, layers: int) -> About:
        return {
            "hidden_size": width,
            "intermediate_size": 4 * width,
            "num_attention_heads": width // 64,
            "num_hidden_layers": layers,
        }

    config = transformers.Owlv2Config(
        text_config=tower(dims.text_hidden, settings.get("text_layers", 12))
        | {"vocab_size": settings.get("vocabulary", 49408)},
        vision_config=tower(dims.vision_hidden, settings.get("layers", dims.vision_layers))
        | {"image_size": side, "patch_size": dims.patch_size},
        projection_dim=dims.projection_dim,
    )
    network, folder = transformers.Owlv2ForObjectDetection(config), snapshot(LibreOWLv2, about)
    fill(network, tensors, ("objectness_head", "visual_projection", "owlv2.logit_scale"))
    network.save_pretrained(folder)
    pairs = SimpleTokenizer(zipped_merges())
    vocabulary = {
        piece.replace("<start_of_text>", "<|startoftext|>").replace("<end_of_text>", "<|endoftext|>"): i
        for piece, i in pairs.encoder.items()
    }
    tokenizer = transformers.CLIPTokenizer(vocabulary, list(pairs.bpe_ranks), pad_token="!", model_max_length=16)
    transformers.Owlv2Processor(
        transformers.Owlv2ImageProcessor(size={"height": side, "width": side}), tokenizer
    ).save_pretrained(folder)
    return LibreOWLv2(about["size"], device="cpu")


def zipped_merges() -> str:
    Path("merges.gz").write_bytes(gzip.compress(Path("merges.txt").read_bytes().strip()))
    return "merges.gz"


def swin_as_in_transformers(name: str, tensor: Any) -> Tensors:
    for ours, theirs in (
        (r"^norm(\d)", lambda found: f"hidden_states_norms.stage{int(found[1]) + 1}"),
        (r"^patch_embed\.proj", "swin.embeddings.patch_embeddings.projection"),
        (r"^patch_embed", "swin.embeddings"),
        (r"^layers", "swin.encoder.layers"),
        (r"\.norm1", ".layernorm_before"),
        (r"\.norm2", ".layernorm_after"),
        (r"attn\.proj", "attention.o_proj"),
        (r"attn\.relative", "attention.relative_position_bias.relative"),
    ):
        name = re.sub(ours, theirs, name)
    name = "model.backbone.conv_encoder.model." + name
    if "qkv" not in name:
        return {name: tensor}
    return {
        name.replace("attn.qkv", f"attention.{part}_proj"): third
        for part, third in zip("qkv", tensor.chunk(3), strict=True)
    }


def grounding_dino(about: About, tensors: Tensors) -> Any:
    from libreyolo.models.openvocab import LibreGroundingDINO

    settings, side = about["settings"], about["imgsz"][0]
    width, depth, window = {"t": (96, 6, 7), "b": (128, 18, 12)}[about["size"]]
    config = transformers.GroundingDinoConfig(
        backbone_config=transformers.SwinConfig(
            embed_dim=width,
            depths=[2, 2, depth, 2],
            num_heads=[width // 32 << i for i in range(4)],
            window_size=window,
            out_indices=[2, 3, 4],
        ),
        text_config={
            "model_type": "bert",
            "num_hidden_layers": settings.get("text_layers", 12),
            "vocab_size": settings.get("vocabulary", 30522),
        },
        encoder_layers=settings.get("layers", 6),
        decoder_layers=settings.get("layers", 6),
    )
    theirs: Tensors = {}
    for name, tensor in tensors.items():
        if name.startswith("backbone."):
            theirs |= swin_as_in_transformers(name.removeprefix("backbone."), tensor)
        elif name.startswith("bbox_embed.0."):
            for layer in range(config.decoder_layers):
                theirs |= {prefix + name.replace("0", str(layer), 1): tensor for prefix in ("", "model.decoder.")}
        else:
            theirs["model." + name] = tensor
    network, folder = transformers.GroundingDinoForObjectDetection(config), snapshot(LibreGroundingDINO, about)
    fill(network, theirs, ("swin.layernorm",))
    network.save_pretrained(folder)
    tokenizer = transformers.BertTokenizer({piece: i for i, piece in enumerate(Path("vocab.txt").read_text().split())})
    images = transformers.GroundingDinoImageProcessor(size={"shortest_edge": side, "longest_edge": side * 1333 // 800})
    transformers.GroundingDinoProcessor(images, tokenizer).save_pretrained(folder)
    return LibreGroundingDINO(about["size"], device="cpu")


def ov_deim(about: About, tensors: Tensors) -> Any:
    from libreyolo.models.clip.tokenizer import SimpleTokenizer
    from libreyolo.models.openvocab import LibreOVDEIM
    from libreyolo.models.openvocab.ovdeim import nn

    settings, folder = about["settings"], snapshot(LibreOVDEIM, about)
    with mock.patch.multiple(
        nn.MobileCLIPTextEncoder, LAYERS=settings.get("text_layers", 12), VOCAB_SIZE=settings.get("vocabulary", 49408)
    ):
        save_file({name: tensor.clone() for name, tensor in tensors.items()}, folder / "model.safetensors")
        model = LibreOVDEIM(about["size"], device="cpu")
    shutil.copy("merges.txt", folder)
    model.INPUT_SIZES, model._tokenizer = {about["size"]: about["imgsz"][0]}, SimpleTokenizer(zipped_merges())
    return model


def siglip2(about: About, tensors: Tensors) -> Any:
    from libreyolo.models.siglip2 import LibreSigLIP2, nn, tokenizer

    keys = {"layers": "vision_layers", "text_layers": "text_layers", "vocabulary": "vocab_size"}
    config = dataclasses.replace(
        nn.SIGLIP2_CONFIGS[about["size"]],
        **{keys[key]: value for key, value in about["settings"].items() if key in keys},
    )
    with (
        mock.patch.dict(nn.SIGLIP2_CONFIGS, {about["size"]: config}),
        mock.patch.object(tokenizer, "default_spm_path", lambda: "tokenizer.model"),
    ):
        return LibreSigLIP2(
            {"model": tensors}, size=about["size"], task=about["task"], classes=about["prompt"], device="cpu"
        )


def mobilesam(about: About, tensors: Tensors) -> Any:
    from libreyolo.models.mobilesam.model import LibreMobileSAM, MobileSAMNetwork

    network = MobileSAMNetwork()
    fill(network, tensors, ("head.", "mask_downscaling"))
    torch.save(
        torch.load("model.pt") | {"model": network.state_dict()}, snapshot(LibreMobileSAM, about) / "LibreMobileSAM.pt"
    )
    return LibreMobileSAM(device="cpu")


def dinov2(about: About, tensors: Tensors) -> Any:
    from libreyolo.models.dinov2 import LibreDINOv2

    with mock.patch.object(LibreDINOv2, "_is_scratch_build", lambda _: True):  # It would download a backbone.
        model = LibreDINOv2(None, size=about["size"], task="embed", device="cpu")
    model._load_weights({"model": tensors})
    return model


OPENERS: dict[str, Callable[[About, Tensors], Any]] = {
    one.__name__: one for one in (owlv2, grounding_dino, ov_deim, siglip2, mobilesam, dinov2)
}


def raw_outputs(model: Any, family: str, image: Any) -> Any:
    if family == "mobilesam":
        return model.model.image_encoder(image).permute(0, 2, 3, 1)
    if family == "eomt" and model.task != "semantic":
        return model.model.eomt((image - model.model.pixel_mean) / model.model.pixel_std)
    if family not in ("owlv2", "grounding_dino"):
        return model._forward(image)
    outputs = []
    for text in [model._text_labels()] if family == "owlv2" else model._prompt_chunks():
        tokens = model.processor(text=text, return_tensors="pt")
        found = model.model(pixel_values=image, **tokens)
        outputs += [
            found.logits if family == "owlv2" else found.logits[..., : tokens["input_ids"].shape[1]],
            found.pred_boxes,
        ]
    return outputs
