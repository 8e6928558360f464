"""What Python LibreYOLO's quantization gives, for quantize_test.cc to compare with.

usage: oracle.py functions INPUT.pt OUTPUT.pt
       oracle.py checkpoints FOLDER RECIPE...    FOLDER has float.pt, data.yaml, and our own files
"""

import os
import sys
from pathlib import Path

os.environ["HF_HUB_OFFLINE"] = "1"

import torch
from libreyolo.quant import fake_quant as python
from libreyolo.quant import modules

from libreyolo import LibreYOLO


def functions(source: str, target: str) -> None:
    x = torch.load(source, weights_only=True)["x"].requires_grad_()
    given = x.detach()
    results = {
        "int8": python.fake_quant_int8_per_channel(x),
        "affine": python.fake_quant_int8_affine(x, torch.tensor([-0.7]), torch.tensor([2.1])),
        "fp8": python.fake_quant_fp8(x, given.abs().amax(1, keepdim=True) / 448),
        "w4a16": python.fake_quant_int_grouped(x, 4, 128),
        "int2": python.fake_quant_int_grouped(x, 2, 64),
        "nvfp4": python.fake_quant_nvfp4_dynamic(x),
        "mxfp4": python.fake_quant_mxfp4_dynamic(x),
    }
    results |= {f"{key}.gradient": torch.autograd.grad(y, x, given)[0] for key, y in results.items()}
    for algorithm in ("minmax", "percentile", "mse", "entropy"):
        for recipe in ("int8", "fp8"):
            module = modules.QuantLinear(4, 4)
            module._q_obs_method, module._q_aformat = algorithm, recipe
            for gain in (1, 3):
                module._observe(given * gain)
            module.finalize_observation()
            results[f"{algorithm}.{recipe}"] = torch.cat([module._q_act_lo, module._q_act_hi])
    torch.save({key: y.detach().contiguous() for key, y in results.items()}, target)


def checkpoints(folder: str, *recipes: str) -> None:
    here = Path(folder)
    for recipe in recipes:
        model = LibreYOLO(str(here / "float.pt"), device="cpu")
        model.quantize(recipe, calib=str(here / "data.yaml"), samples=1, batch=1, verbose=False)
        model.save(str(here / f"python-{recipe}.pt"))
        model.export(format="pt", out=str(here / f"python-{recipe}-final.pt"), remainder="fp32")
        for name in (f"our-{recipe}.pt", f"our-{recipe}-final.pt"):
            ours = LibreYOLO(str(here / name), device="cpu")
            stored, loaded = torch.load(here / name, weights_only=True)["model"], ours.model.state_dict()
            if unread := [key for key in stored if key not in loaded and f"model.{key}" not in loaded]:
                sys.exit(f"{name}: Python has no {unread[0]}")
            if not len(ours.predict(str(here / "images/a.png"), conf=0.001).boxes):
                sys.exit(f"{name}: no detections")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
