"""Runs a Python script, with each top-k giving neighbours that tie within rounding error in the other order.

usage: swap_ties.py SCRIPT [ARGUMENT...]

RF-DETR pairs proposals with queries by rank, so such a tie changes its detections. Python has no one answer then:
it finds another number of objects once PyTorch's oneDNN is switched off.
"""

import runpy
import sys
from typing import Any

import torch

ROUNDING_ERROR = 2e-6


class SwapTies(torch.overrides.TorchFunctionMode):  # type: ignore[misc, unused-ignore]
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        if getattr(function, "__name__", "") == "topk" and result[0].dim() == 2:
            for row, rank in (result[0].diff().abs() < ROUNDING_ERROR).nonzero().tolist():
                for part in result:
                    part[row, rank : rank + 2] = part[row, rank : rank + 2].flip(0)
        return result


if __name__ == "__main__":
    del sys.argv[0]
    with SwapTies():
        runpy.run_path(sys.argv[0], run_name="__main__")
