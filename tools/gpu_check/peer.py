"""Times PyTorch on the models that `gpu_check speed DIR` wrote, beside the times that it printed.

usage: gpu_check speed DIR | peer.py DIR

PyTorch runs each network as written, from a trace with its optimiser off. That spares it Python's
cost for each layer, so this "eager" is faster than Python LibreYOLO's, which is timed too if present.
"""

import importlib.util
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch

ON_GPU = torch.cuda.is_available()
DEVICE = "cuda" if ON_GPU else "cpu"


def median_ms(work: Callable[[], object]) -> float:
    samples = []
    for _ in range(100 if ON_GPU else 2):
        start = time.perf_counter()
        work()
        samples.append(time.perf_counter() - start)
    return 1000 * statistics.median(samples)


def torch_times(file: Path, side: int) -> dict[str, float]:
    network = torch.jit.load(f"{file}.torchscript", map_location=DEVICE)  # type: ignore[no-untyped-call, unused-ignore]
    pixels = torch.randint(256, (480, 640, 3), dtype=torch.uint8)
    images = torch.zeros(1, 3, side, side, device=DEVICE)

    def end_to_end(forward: Callable[[], torch.Tensor | tuple[torch.Tensor, ...]]) -> None:
        """With a top-k for decoding and no NMS, which flatters PyTorch."""
        images.copy_(
            torch.nn.functional.interpolate(pixels.to(DEVICE).permute(2, 0, 1)[None] / 255, side, mode="bilinear")
        )
        output = forward()
        (max(output, key=torch.numel) if isinstance(output, tuple) else output).flatten().topk(300).values.cpu()

    times = {"eager": median_ms(lambda: end_to_end(lambda: network(images)))}
    if ON_GPU:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            captured = network(images)
        times["graphs"] = median_ms(lambda: end_to_end(lambda: graph.replay() or captured))
    return times


def libreyolo_time(file: Path) -> float:
    os.environ["HF_HUB_OFFLINE"] = "1"
    image = importlib.import_module("PIL.Image").open(file.with_name("image.png"))
    model = importlib.import_module("libreyolo").LibreYOLO(str(file), device=DEVICE)
    return median_ms(lambda: model.predict(image).boxes.xyxy.cpu())


def main() -> None:
    rows = [json.loads(line) for line in sys.stdin]
    print(
        "End to end at batch 1, in ms," if ON_GPU else "THERE IS NO GPU. A dry run on the CPU, in ms,", "and over ours:"
    )
    for row in rows[:-1]:
        file = Path(sys.argv[1], row["model"] + ".pt")
        with torch.no_grad(), torch.jit.optimized_execution(False):
            times = torch_times(file, row["side"])
        if importlib.util.find_spec("libreyolo"):
            times["Python LibreYOLO"] = libreyolo_time(file)
        peers = ", ".join(f"{name} {ms:.2f} ({ms / row['fp32_ms']:.1f}x)" for name, ms in times.items())
        print(f"{row['model']}: ours {row['fp32_ms']:.2f} (half {row['half_ms']:.2f}), {peers}")
    ours, portable = rows[-1]["deform_ms"], rows[-1]["portable_ms"]
    print(f"deformable attention: ours {ours:.3f}, grid_sample {portable:.3f} ({portable / ours:.1f}x)")


if __name__ == "__main__":
    main()
