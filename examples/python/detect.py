"""Prints what a model finds in an image. With `from libreyolo import`, it runs on Python LibreYOLO."""

import sys

from libreyolo_cpp import SAMPLE_IMAGE, LibreYOLO

model = LibreYOLO(sys.argv[1])
result = model(sys.argv[2] if len(sys.argv) > 2 else SAMPLE_IMAGE, conf=0.3)
for box, score, label in zip(result.boxes.xyxy.cpu().numpy(), result.boxes.conf, result.boxes.cls, strict=True):
    print(result.names[int(label)], f"{score.item():.3f}", box.round().astype(int).tolist())
