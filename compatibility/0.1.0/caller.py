"""A script written against the Python package of version 0.1.0. It runs among that version's stored files."""

import json
import pickle
from pathlib import Path

from libreyolo_cpp import SAMPLE_IMAGE, Boxes, LibreOpenVocab, LibreSAM, LibreYOLO, Results, __version__

assert __version__ and Path(SAMPLE_IMAGE).is_file() and callable(LibreOpenVocab) and callable(LibreSAM)
model = LibreYOLO("./float.pt", device="cpu", threads=1, half=False, task=None)
assert (model.family, model.size, model.task, model.names[4]) == ("yolox", "n", "detect", "class_4")

asked = {"conf": 0, "iou": 0.45, "imgsz": 64, "classes": [0, 1, 2, 3, 4], "max_det": 3}
result = model.predict("images/a.png", agnostic_nms=False, **asked)
assert isinstance(result, Results) and isinstance(result.boxes, Boxes) and result.orig_shape == (150, 220)
assert result.boxes.xyxy.cpu().numpy().shape == result.boxes.xywhn.shape == (3, 4) and result.masks is None
assert json.loads(result.to_json())[0]["name"] == result.summary()[0]["name"] == result.names[int(result.boxes.cls[0])]
assert result.plot().shape == (150, 220, 3) and Path(result.save("drawn.png")).is_file()
assert (pickle.loads(pickle.dumps(result)).boxes.data == result.boxes.data).all()
assert [len(one) for one in model("images", stream=True, **asked)] == [3, 3]
assert len(list(model.track("images", tracker="bytetrack", track_buffer=5))) == 2

points = LibreYOLO("./points.onnx")("images/a.png", conf=0, max_det=2).points
assert points.xy.shape == (2, 2) and points.conf[0] >= points.conf[1]

assert "metrics/mAP50-95" in model.val("data.yaml", split="val", project=".", name="scored")
assert Path(model.export("onnx", output_path="script.onnx", dynamic=True)).is_file()
model.quantize("int8", calib="images", samples=1, keep_high_precision=["head"])
assert len(LibreYOLO(model.save("./script.pt"))("images/a.png", **asked)) == 3
assert len(LibreYOLO("./finalized.pt")("images/a.png", **asked)) == 3
