"""The peer of serve.py: a YOLOX export behind FastAPI, as its users would write it. MODEL names the ONNX file."""

import os
from typing import Any

import cv2
import numpy
import onnxruntime
from fastapi import FastAPI, Request
from fastapi.concurrency import run_in_threadpool

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = int(os.environ["THREADS"])
session = onnxruntime.InferenceSession(os.environ["MODEL"], options)
(port,) = session.get_inputs()
app = FastAPI()


def detect(file: bytes) -> list[dict[str, Any]]:
    image = cv2.imdecode(numpy.frombuffer(file, numpy.uint8), cv2.IMREAD_COLOR)
    side = port.shape[2]
    scale = side / max(image.shape[:2])
    small = cv2.resize(image, None, fx=scale, fy=scale)
    canvas = numpy.full((side, side, 3), 114, numpy.uint8)
    canvas[: small.shape[0], : small.shape[1]] = small
    rows = session.run(None, {port.name: cv2.dnn.blobFromImage(canvas)})[0][0]
    rows = rows[rows[:, 4] > 0.25]
    classes, scores = rows[:, 5:].argmax(1), rows[:, 5:].max(1) * rows[:, 4]
    boxes = numpy.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, 2:4]]) / scale
    kept = cv2.dnn.NMSBoxesBatched(boxes, scores, classes, 0.25, 0.45) if len(rows) else []
    return [{"class_id": int(classes[i]), "confidence": float(scores[i]), "box": boxes[i].tolist()} for i in kept]


async def predict(request: Request) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = await run_in_threadpool(detect, await request.body())
    return found


app.add_api_route("/predict", predict, methods=["POST"])
