"""A loaded model, with the calls of Python LibreYOLO's."""

import functools
import itertools
import os
import pickle
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from . import _native
from .parts import Array
from .prompts import add_prompts
from .results import Boxes, Results
from .saving import new_run_folder, saved
from .sources import Frame, open_source
from .tracking import TrackedFrames, Tracker
from .training import run_training, summary_of

Size = int | Sequence[int] | None
Classes = int | Sequence[int] | None


def options_of(
    conf: float, iou: float, imgsz: Size, classes: Classes = None, max_det: int = 300, agnostic: bool = False
) -> _native.Options:
    sides = (imgsz, imgsz) if isinstance(imgsz, int) else imgsz
    ids = [] if classes is None else [classes] if isinstance(classes, int) else [int(one) for one in classes]
    return _native.Options(conf, iou, sides, ids, max_det, bool(agnostic))


def check_cpu(device: Any) -> None:
    if str(device or "auto").lower() not in ("auto", "cpu"):
        raise ValueError(f"device is {device!r}, but this package runs on the CPU. Use device='cpu'.")


class LibreYOLO:
    """Opens a checkpoint's path, or a model's name. Threads may share it; they run side by side."""

    def __init__(
        self,
        model_path: str | Path,
        *,
        device: Any = "auto",
        threads: int = 0,
        half: bool = False,
        task: str | None = None,
        backend: str = "cpu",
        layout: str = "",
        fit: str = "",
        channels: str = "",
        normalize: str = "",
        pad: int | None = None,
        class_names: Sequence[str] = (),
    ) -> None:
        """The arguments from `layout` on describe an ONNX file from another trainer."""
        check_cpu(device)
        keys = {"layout": layout, "fit": fit, "channels": channels, "normalize": normalize}
        self._opened_with: dict[str, Any] = keys | {"threads": threads, "half": half, "backend": backend}
        self._opened_with |= {"pad": pad, "class_names": class_names}
        self._model = _native.Model.load(
            model_path, threads, half, "cpu", task or "", backend, list(keys.values()), pad, class_names
        )
        info = self._model.info()
        self._conf: float = info["conf"]
        self._classes: tuple[list[str], list[str]] | None = None
        self._image: tuple[Frame, _native.EncodedImage] | None = None
        self._trackers: dict[tuple[str, str | None], Tracker] = {}  # By algorithm and stream.
        self.multi_label = False
        self.model_path: str = os.path.abspath(info["model_path"])
        self._saved_as: str | None = self.model_path
        self.names: dict[int, str] = dict(enumerate(info["class_names"]))
        self.nb_classes = len(self.names)
        self.family: str = info["model_family"]
        self.size: str = info["size"]
        self.task: str = info["task"]
        self.device = "cpu"

    def __reduce__(self) -> tuple[Any, ...]:
        """By reference: the other process loads the same file."""
        if self._saved_as is None:
            raise pickle.PicklingError("a model is pickled as its path. Call save() after quantize().")
        opener = functools.partial(LibreYOLO, task=self.task, **self._opened_with)
        return opener, (self._saved_as,), (self._classes, self.multi_label)

    def __setstate__(self, state: tuple[Any, bool]) -> None:
        classes, self.multi_label = state
        if classes:
            self.set_classes(*classes)

    def set_classes(
        self, classes: Sequence[str], templates: Sequence[str] | None = None, multi_label: bool | None = None
    ) -> "LibreYOLO":
        """Makes a model that reads text look for these. Their text is encoded here, once."""
        if isinstance(classes, str) or isinstance(templates, str):
            raise TypeError("give a list of texts, not one string.")
        asked = [str(name) for name in classes], list(templates or [])
        self._model, self._classes = self._model.with_classes(*asked), asked
        self.names, self.nb_classes = dict(enumerate(asked[0])), len(asked[0])
        self.multi_label = self.multi_label if multi_label is None else multi_label
        return self

    def embed_text(self, texts: str | Sequence[str]) -> Any:
        """A row of unit length for each."""
        return np.array(self._model.embed_text([texts] if isinstance(texts, str) else list(texts)), np.float32).view(
            Array
        )

    def set_image(self, source: Any, color_format: str = "auto") -> "LibreYOLO":
        """Encodes an image once. `predict` without a source then answers prompts on it."""
        frame = next(iter(open_source(source, color_format, 1)[0]))
        self._image = frame, self._model.encode(frame.pixels, frame.bgr)
        return self

    def reset_image(self) -> "LibreYOLO":
        self._image = None
        return self

    def _detect(
        self, frames: Iterator[Frame], options: _native.Options, overlap: float | None = None, batch: int = 1
    ) -> Iterator[Results]:
        while group := list(itertools.islice(frames, batch)):
            predicted = self._model.predict([(frame.pixels, frame.bgr) for frame in group], options, overlap)
            for frame, parts in zip(group, predicted, strict=True):
                yield self._results(frame, *parts)

    def _results(self, frame: Frame, rows: Any, found: _native.Found | None, *times: float) -> Results:
        speed = dict(zip(("preprocess", "inference", "postprocess"), times, strict=True))
        results = Results(frame, Boxes(rows, frame.pixels.shape[:2]), self.names, speed)
        if found is not None:
            results._complete(found)
        return results

    def predict(
        self,
        source: Any = None,
        *,
        conf: float | None = None,
        iou: float = 0.45,
        imgsz: Size = None,
        classes: Classes = None,
        max_det: int = 300,
        agnostic_nms: bool = False,
        save: bool = False,
        output_path: str | Path | None = None,
        output_file_format: str | None = None,
        stream: bool = False,
        stream_buffer: bool = False,
        vid_stride: int = 1,
        color_format: str = "auto",
        tiling: bool = False,
        overlap_ratio: float = 0.2,
        crop_pct: float | None = None,
        interpolation: str = "",
        tile: int = 0,
        person_boxes: Any = None,
        face_boxes: Any = None,
        cropped: bool = False,
        points: Any = None,
        labels: Any = None,
        bboxes: Any = None,
        multimask: bool = False,
        points_per_side: int = 32,
        text_threshold: float = 0.25,
        device: Any = None,
        batch: int = 1,
        verbose: bool = False,
        **more_options: Any,
    ) -> Any:
        """Returns Results for one image, a list for several or for a video, and with `stream` an iterator.

        `conf` is 0.25, or what suits the family. mobilesam outlines the objects at `points` and in `bboxes`.
        Arrays are BGR unless `color_format` is "rgb", "nv12" or "i420".
        hrnet and l2cs look at `person_boxes` or `face_boxes`, rows of
        x1, y1, x2, y2, or else at the whole image. `batch` images are predicted together, each on a thread of its
        own. `cropped` and `verbose` have no effect.
        """
        check_cpu(device)
        prompted = points is not None or bboxes is not None
        if conf is None:
            conf = 0 if prompted else self._conf
        options = options_of(conf, iou, imgsz, classes, max_det, agnostic_nms)
        if prompted and not add_prompts(options, points, labels, bboxes):
            raise ValueError("the prompt is empty. Give a point or a box, or neither key to outline everything.")
        named = {
            "multimask": multimask,
            "points_per_side": points_per_side,
            "text_threshold": text_threshold,
            "multi_label": self.multi_label,
            "crop_pct": crop_pct or 0,
            "interpolation": interpolation,
            "tile": tile,
        }
        for name, value in (named | more_options).items():
            options.set(name, value)
        if (regions := face_boxes if person_boxes is None else person_boxes) is not None:
            options.look_at(np.array([[*box[:4], 1, 0] for box in regions], np.float32).reshape(-1, 6))
        results: Iterator[Results]
        files: list[Path] = []
        if source is None and self._image:
            results, single = iter([self._results(self._image[0], *self._image[1].predict(options))]), True
        else:
            frames, single = open_source(source, color_format, vid_stride, stream_buffer, files=files)
            results = self._detect(frames, options, overlap_ratio if tiling else None, max(batch or 1, 1))
        if save:
            target = Path(output_path) if output_path else new_run_folder(Path("runs/detect/predict"))
            results = saved(results, target, "." + (output_file_format or "jpg").lstrip("."), files)
        return results if stream else next(results) if single else list(results)

    __call__ = predict

    def track(
        self,
        source: Any,
        *,
        track_conf: float = 0.25,
        conf: float | None = None,
        iou: float = 0.45,
        imgsz: Size = None,
        classes: Classes = None,
        max_det: int = 300,
        save: bool = False,
        output_path: str | Path | None = None,
        vid_stride: int = 1,
        color_format: str = "auto",
        tracker: str = "bytetrack",
        persist: bool = False,
        new_track_thresh: float | None = None,
        match_thresh: float = 0.8,
        track_buffer: int = 30,
        minimum_consecutive_frames: int = 1,
        batch: int = 1,
        stream_buffer: bool = False,
        fps: float = 30,
        agnostic_nms: bool = False,
        stream: bool = True,
        verbose: bool = False,
        **settings: Any,
    ) -> TrackedFrames:
        """Yields each frame's Results, with `boxes.id`. With `persist`, goes on from the last call's tracks.

        Each video or stream has a tracker of its own, which takes `settings`. `fps` is the rate of a sequence of
        images. `stream` and `verbose` have no effect.
        """
        if self.task not in ("detect", "segment", "pose", "obb", "gaze"):
            raise ValueError(f"tracking needs boxes, but this model's task is {self.task}.")
        if conf is None:
            conf = settings.get("track_low_thresh", min(0.1, track_conf))
        options = options_of(conf, iou, imgsz, classes, max_det, agnostic_nms)
        algorithm = tracker.removesuffix(".yaml")
        settings = {
            "track_high_thresh": track_conf,
            "det_thresh": track_conf,
            "track_low_thresh": 0,
            "new_track_thresh": track_conf if new_track_thresh is None else new_track_thresh,
            "match_thresh": match_thresh,
            "track_buffer": track_buffer,
            "minimum_consecutive_frames": minimum_consecutive_frames,
        } | settings
        Tracker(algorithm, fps=fps, **settings)  # So that a bad setting is raised by this call.
        if not persist:
            self._trackers = {}
        trackers = self._trackers

        def follow(results: Results) -> Results:
            key = algorithm, results.stream
            if key not in trackers:
                own = settings if results.stream else {"frame_rate": fps} | settings
                trackers[key] = Tracker(algorithm, fps=min(results._frame.fps, 120) or fps, **own)
            return trackers[key].update(results, results.time)

        files: list[Path] = []
        frames, _ = open_source(source, color_format, vid_stride, stream_buffer, natural_order=True, files=files)
        results: Iterator[Results] = map(follow, self._detect(frames, options, batch=max(batch or 1, 1)))
        if save:
            results = saved(results, Path(output_path or new_run_folder(Path("runs/track/track"))), ".jpg", files)
        return TrackedFrames(results)

    def val(
        self,
        data: str | Path,
        *,
        split: str = "val",
        conf: float = 0.001,
        iou: float = 0.6,
        imgsz: Size = None,
        classes: Classes = None,
        max_det: int = 300,
        single_cls: bool = False,
        save_json: bool = False,
        plots: bool = False,
        project: str | Path = "runs/val",
        name: str = "exp",
        exist_ok: bool = False,
        device: Any = None,
        batch: int = 16,
        workers: int = 4,
        verbose: bool = False,
    ) -> dict[str, float]:
        """Returns "metrics/mAP50-95" and the rest. `batch`, `workers` and `verbose` have no effect."""
        check_cpu(device)
        folder = new_run_folder(Path(project, name), exist_ok) if save_json or plots else Path()
        outputs = folder / "predictions.json" if save_json else "", folder / "plots" if plots else ""
        metrics = self._model.val(data, split, options_of(conf, iou, imgsz, classes, max_det), single_cls, *outputs)
        if "mAP50" in metrics:
            metrics |= {f"{key}(B)": metrics[key] for key in ("mAP50", "mAP50-95", "precision", "recall")}
            for kind in ("(M)", "(OBB)"):
                metrics |= {key.removesuffix(kind): value for key, value in metrics.items() if key.endswith(kind)}
        return {f"metrics/{key}": value for key, value in metrics.items()}

    def train(self, data: str | Path | None = None, **keys: Any) -> dict[str, Any]:
        """Takes the keys of `libreyolo train`. Afterwards this is the best model of the run.

        Ctrl-C saves the run, and raises KeyboardInterrupt with the way to resume it.
        """
        if self._saved_as is None:
            raise ValueError("training starts from a file. Call save() after quantize().")
        answer = run_training({"model": self._saved_as, "data": data} | keys)
        if keys.get("dry_run"):
            return answer
        trained = LibreYOLO(answer["best_weights"] or answer["last_weights"], **self._opened_with)
        vars(self).update(vars(trained))
        return summary_of(answer)

    def quantize(
        self,
        recipe: str = "int8",
        calib: str | Path | None = None,
        samples: int = 128,
        batch: int = 8,
        algorithm: str = "auto",
        keep_high_precision: Sequence[str] | None = None,
        verbose: bool = False,
    ) -> "LibreYOLO":
        """Quantizes this model in place. Without `calib`, inputs that need a range stay float."""
        self._model = self._model.quantize(recipe, calib or "", samples, algorithm, keep_high_precision)
        self._saved_as = None
        return self

    def save(self, path: str | Path) -> str:
        self._model.save(path)
        self._saved_as = os.path.abspath(path)
        return str(path)

    def export(
        self,
        format: str = "onnx",
        *,
        output_path: str | Path | None = None,
        imgsz: Size = None,
        batch: int = 1,
        dynamic: bool | None = None,
        half: bool = False,
        int8: bool = False,
        data: str | Path | None = None,
        opset: int | None = None,
        simplify: bool = True,
        nms: bool = False,
        conf: float = 0.25,
        iou: float = 0.45,
        max_det: int = 300,
        remainder: str = "fp16",
    ) -> str:
        """Returns the path. The format "pt" packs a quantized model. `simplify` changes nothing."""
        if int8 and not data:
            raise ValueError("int8 needs data, a dataset or a folder of images, to calibrate on.")
        model = self._model.quantize("int8", data, 128, "auto", None) if int8 and data else self._model
        if format != "pt":
            options = options_of(conf, iou, imgsz, None, max_det)
            return str(model.export(format, output_path or "", batch, dynamic, half, opset or 0, nms, options))
        source = Path(self._saved_as or self.model_path)
        path = output_path or source.with_name(source.stem + "-final.pt")
        model.finalize(remainder).save(path)
        return str(path)

    def info(self) -> dict[str, Any]:
        return self._model.info()

    def __repr__(self) -> str:
        return f"LibreYOLO({self.model_path!r})"
