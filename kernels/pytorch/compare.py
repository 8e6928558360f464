"""Compares the attention kernels with PyTorch, in one process. Needs Python LibreYOLO 1.6.0.

compare.py bridge.so check    # the numbers; fails past a tolerance
compare.py bridge.so time     # the speed, as a table
"""

import argparse
import ctypes
import os
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("bridge")
parser.add_argument("job", choices=["check", "time"])
parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
parser.add_argument("--only", default="", help="time only the cases whose name contains this")
options = parser.parse_args()
# Before PyTorch, which would bring in an older C++ library than the bridge needs.
bridge = ctypes.CDLL(os.path.abspath(options.bridge))

import torch  # noqa: E402
from libreyolo.models.dfine.ms_deform import deformable_attention_core_func_v2  # noqa: E402
from libreyolo.models.rfdetr.transformer import ms_deform_attn_core_pytorch  # noqa: E402
from torch import Tensor  # noqa: E402

Call = Callable[[], Sequence[Tensor]]


def c_arguments(sizes: Sequence[int], arrays: Sequence[Tensor | None]) -> tuple[object, object]:
    addresses = [None if array is None else array.data_ptr() for array in arrays]
    return (ctypes.c_int * len(sizes))(*sizes), (ctypes.c_void_p * len(arrays))(*addresses)


@dataclass(frozen=True)
class Deform:
    name: str
    heads: int
    depth: int
    levels: Sequence[tuple[int, int, int]]  # Height, width and points.
    batch: int = 1
    queries: int = 300
    discrete: bool = False

    def inputs(self, dtype: torch.dtype, spread: float) -> list[Tensor]:
        """The value, locations within `spread` of the middle, weights and the output's gradient."""
        rows = (self.batch, self.queries, self.heads)
        tokens = sum(height * width for height, width, _ in self.levels)
        points = sum(points for _, _, points in self.levels)
        return [
            torch.randn(self.batch, tokens, self.heads, self.depth, dtype=dtype),
            0.5 + spread * (2 * torch.rand(*rows, points, 2, dtype=dtype) - 1),
            torch.randn(*rows, points, dtype=dtype).softmax(-1),
            torch.randn(self.batch, self.queries, self.heads * self.depth, dtype=dtype),
        ]

    def ours(self, inputs: Sequence[Tensor], backward: bool) -> Call:
        value, locations, weights, incoming = inputs
        sizes = [self.batch, value.shape[1], self.queries, self.heads, self.depth, self.discrete]
        sizes += [len(self.levels), *(size for level in self.levels for size in level)]
        function = bridge.deform_float64 if value.dtype == torch.float64 else bridge.deform_float32
        output, *gradients = map(torch.empty_like, (incoming, value, locations, weights))
        arguments = c_arguments(sizes, [value, locations, weights, output, incoming, *gradients])

        def call() -> Sequence[Tensor]:
            function(int(backward), *arguments)
            return gradients if backward else [output]

        return call

    def pytorch(self, inputs: Sequence[Tensor], backward: bool, contiguous: bool = False) -> Call:
        """The family's own grid_sample path, given its values as views or copied beforehand.

        The gradients are those of the locations, the weights, and then each part of the value.
        """
        value, locations, weights, incoming = inputs
        sides = [(height, width) for height, width, _ in self.levels]
        rfdetr = self.name.startswith("RF-DETR")
        channels_first = value.permute(0, 2, 3, 1)
        parts = channels_first.split([h * w for h, w in sides], -1)
        leaves = [locations, weights, *(part.contiguous() if contiguous else part for part in parts)]
        leaves = [leaf.detach().requires_grad_(backward) for leaf in leaves]

        def forward() -> Sequence[Tensor]:
            if rfdetr:  # It has one level.
                arguments = (leaves[2], torch.tensor(sides), leaves[0].unsqueeze(3), leaves[1], sides)
                return [ms_deform_attn_core_pytorch(*arguments)]
            points = [points for _, _, points in self.levels]
            method = "discrete" if self.discrete else "default"
            return [deformable_attention_core_func_v2(leaves[2:], sides, *leaves[:2], points, method)]

        if not backward:
            return forward
        output = forward()
        return lambda: torch.autograd.grad(output, leaves, incoming, retain_graph=True, materialize_grads=True)


@dataclass(frozen=True)
class Attention:
    name: str
    batch: int
    tokens: int
    heads: int
    depth: int
    bias: bool = False
    windows: int = 0  # Each has a mask.

    def calls(self) -> tuple[Call, Call]:
        """Ours and PyTorch's, which is given the bias and mask already added together."""
        projection = torch.randn(self.batch, self.tokens, 3, self.heads, self.depth)
        output = torch.empty(self.batch, self.tokens, self.heads, self.depth)
        square = (self.tokens, self.tokens)
        bias = torch.randn(self.heads, *square) if self.bias else None
        mask = -100.0 * (torch.rand(self.windows, *square) < 0.3) if self.windows else None
        terms = None if bias is None else bias.unsqueeze(0)
        if mask is not None:
            terms = terms + mask.repeat(self.batch // self.windows, 1, 1).unsqueeze(1)
        sizes = [self.batch, self.tokens, self.heads, self.depth, self.windows]
        arrays = [projection, output, bias, mask]
        scale = ctypes.c_float(self.depth**-0.5)
        query, key, value = projection.permute(2, 0, 3, 1, 4)

        def ours() -> Sequence[Tensor]:
            bridge.attention(scale, *c_arguments(sizes, arrays))
            return [output]

        fused = torch.nn.functional.scaled_dot_product_attention
        return ours, lambda: [fused(query, key, value, terms).transpose(1, 2)]


DFINE_N = Deform("D-FINE-n", 8, 16, [(40, 40, 6), (20, 20, 6)])
DFINE_S = Deform("D-FINE-s", 8, 32, [(80, 80, 3), (40, 40, 6), (20, 20, 3)])
RFDETR_N = Deform("RF-DETR-n", 16, 16, [(24, 24, 2)])
RFDETR_M = Deform("RF-DETR-m", 16, 16, [(36, 36, 2)])
ATTENTIONS = [
    Attention("Swin-T, stage 1", 64, 49, 3, 32, bias=True),
    Attention("Swin-T, stage 1, shifted", 64, 49, 3, 32, bias=True, windows=64),
    Attention("Swin-T, stage 3, shifted", 4, 49, 12, 32, bias=True, windows=4),
    Attention("Swin-L, window 12, shifted", 16, 144, 12, 32, bias=True, windows=16),
    Attention("RF-DETR-n backbone", 1, 580, 6, 64),
    Attention("OWLv2-B/16", 1, 3601, 12, 64),
]


def within(name: str, got: Sequence[Tensor], want: Sequence[Tensor], tolerance: float) -> bool:
    """The tolerance is absolute in double precision, and in single relative to the largest value."""
    errors = [
        float((a - b).abs().max() / (1 if a.dtype == torch.float64 else b.abs().max().clamp(min=1)))
        for a, b in zip(got, want, strict=True)
    ]
    passed = all(error <= tolerance for error in errors)
    print(f"{'ok' if passed else 'FAILED'}: {name}, off by {max(errors):.1e} of {tolerance:.0e}")
    return passed


def check() -> bool:
    oblong = Deform("oblong levels", 3, 12, [(9, 14, 3), (1, 5, 6), (4, 2, 3)], batch=3, queries=20)
    # Python keeps a discrete x below the height, not the width, so only squares can be compared.
    discrete = replace(DFINE_N, name="discrete", discrete=True)
    results = []
    for case in [DFINE_N, DFINE_S, RFDETR_N, oblong, discrete]:
        for dtype, tolerance in [(torch.float64, 1e-6), (torch.float32, 1e-5)]:
            inputs = case.inputs(dtype, spread=0.6)
            if dtype == torch.float32:  # On a grid, rounding cannot move a sample to another pixel.
                inputs[1] = ((inputs[1] * 1024).floor() + 0.5) / 1024
            exact = [tensor.double() for tensor in inputs]
            name = f"{case.name}, {dtype}"
            results.append(within(name, case.ours(inputs, False)(), case.pytorch(exact, False)(), tolerance))
            by_location, by_weight, *by_part = case.pytorch(exact, True)()
            want = [torch.cat(by_part, -1).permute(0, 3, 1, 2), by_location, by_weight]
            results.append(within(f"{name}, gradients", case.ours(inputs, True)(), want, tolerance))
    for attention in ATTENTIONS:
        ours, theirs = attention.calls()
        results.append(within(attention.name, ours(), theirs(), 1e-5))
    return all(results)


def milliseconds(calls: Sequence[Call]) -> list[float]:
    """The median of each, over turns that alternate so that all meet the same noise."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(5):
        for call, samples in zip(calls, times, strict=True):
            time.sleep(0.05)  # The other side's threads stop spinning.
            call()
            deadline = time.perf_counter() + 0.15
            while (start := time.perf_counter()) < deadline:
                call()
                samples.append(1000 * (time.perf_counter() - start))
    return [statistics.median(samples) for samples in times]


def report(name: str, calls: Sequence[Call]) -> None:
    ours, *theirs = milliseconds(calls)
    print(f"| {name} | {ours:.3g} | {min(theirs):.3g} | {min(theirs) / ours:.1f} |", flush=True)


def measure() -> None:
    print(f"PyTorch {torch.__version__}, {options.threads} threads\n")
    print("| Case | Ours, ms | PyTorch, ms | Ratio |\n|---|---|---|---|")
    for case in [DFINE_N, DFINE_S, RFDETR_N, RFDETR_M]:
        inputs = case.inputs(torch.float32, spread=0.5)
        for backward in [False, True]:
            name = f"{case.name}, {'backward' if backward else 'forward'}"
            if options.only in name:
                peers = [case.pytorch(inputs, backward, contiguous) for contiguous in [False, True]]
                report(name, [case.ours(inputs, backward), *peers])
    for attention in ATTENTIONS:
        if options.only in attention.name:
            report(attention.name, attention.calls())


if __name__ == "__main__":
    torch.manual_seed(1)
    torch.set_num_threads(options.threads)
    bridge.start(options.threads)
    if options.job == "time":
        measure()
    else:
        sys.exit(not check())
