"""From what a caller passes as a source to frames of 8-bit pixels."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native

STILLS = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".avif")


class Frame(NamedTuple):
    pixels: NDArray[np.uint8]  # Height, width, and 1 to 4 channels.
    path: str | None = None
    stem: str = "image"  # For the file that it is saved to.
    number: int | None = None  # In its video.
    seconds: float = 0
    fps: float = 0
    bgr: bool = False
    timestamp: float | None = None  # For a live source: seconds since 1970.


def of_array(array: NDArray[Any], bgr: bool) -> Frame:
    if array.ndim not in (2, 3):
        raise ValueError(f"an image is height by width, with or without channels, and not {array.shape}")
    if array.ndim == 2:
        array = array[..., None]
    elif array.shape[0] in (1, 3, 4) and array.shape[2] > 4:
        array = array.transpose(1, 2, 0)
    if array.dtype == np.uint16:
        array = _native.to_eight_bits(np.ascontiguousarray(array[..., : 3 if array.shape[2] > 2 else 1]))
    elif array.dtype != np.uint8:
        in_unit_range = array.dtype.kind in "fb" and array.max(initial=0) <= 1
        array = np.clip(np.nan_to_num(array * 255 if in_unit_range else array), 0, 255)
    return Frame(np.ascontiguousarray(array, np.uint8), bgr=bgr)


def of_pillow(image: Any) -> Frame:
    from PIL import ImageOps

    if image.getexif().get(0x112, 1) != 1:
        image = ImageOps.exif_transpose(image)
    return of_array(np.asarray(image if image.mode in ("RGB", "L", "I;16") else image.convert("RGB")), False)


def one_frame(source: Any, color_format: str) -> Frame | None:
    """None unless the source is one image that needs no reader thread."""
    if isinstance(source, np.ndarray) and color_format in ("nv12", "i420"):
        if source.ndim != 2 or source.dtype != np.uint8:
            raise ValueError(f"an {color_format} frame is an array of bytes, of (height * 3 / 2, width).")
        return Frame(_native.from_yuv(np.ascontiguousarray(source[..., None]), color_format == "nv12"))
    if isinstance(source, np.ndarray):  # As OpenCV gives them.
        return of_array(source, color_format != "rgb") if source.ndim != 4 else None
    if isinstance(source, str | os.PathLike):
        path = os.fspath(source)
        is_still = path.lower().endswith(STILLS) and os.path.isfile(path)
        return Frame(_native.read_image(path), path, Path(path).stem) if is_still else None
    if hasattr(source, "getexif"):
        return of_pillow(source)
    if isinstance(source, bytes | bytearray) or hasattr(source, "read"):
        return Frame(_native.decode_image(bytes(source.read() if hasattr(source, "read") else source)))
    if hasattr(source, "detach") and source.ndim != 4:  # A torch tensor, which is RGB.
        return of_array(source.detach().cpu().numpy(), False)
    return None


def open_source(
    source: Any,
    color_format: str,
    vid_stride: int,
    stream_buffer: bool = False,
    natural_order: bool = False,
    files: list[Path] | None = None,
) -> tuple[Iterator[Frame], bool]:
    """Returns the frames, and whether the source is a single image. `files` receives those that will be read."""
    files = [] if files is None else files
    if color_format not in ("auto", "rgb", "bgr", "nv12", "i420"):
        raise ValueError(f"color_format is {color_format!r}. Use 'auto', 'rgb', 'bgr', 'nv12' or 'i420'.")
    if frame := one_frame(source, color_format):
        return iter([frame]), True
    if isinstance(source, str | os.PathLike | int):
        name = str(source) if isinstance(source, int) else os.fspath(source)
        frames = _native.Frames([name], vid_stride, stream_buffer, natural_order)
        files += frames.files()
        return (Frame(*row) for row in frames), frames.one_image() and not (
            os.path.isdir(name) or "*" in name or name.endswith(".txt")
        )
    if not isinstance(source, Iterable):
        raise TypeError(
            f"a {type(source).__name__} is no source. Give a path, an array, a Pillow image or a list of these."
        )
    are_names = isinstance(source, list | tuple) and all(isinstance(item, str | os.PathLike | int) for item in source)
    if are_names and any(map(may_be_live, source)):
        # One reader takes them all, or the first would keep the others waiting for ever.
        frames = _native.Frames([str(item) for item in source], vid_stride, stream_buffer, natural_order)
        files += frames.files()
        return (Frame(*row) for row in frames), False
    return open_each(source, color_format, vid_stride, stream_buffer, files), False


def may_be_live(item: Any) -> bool:
    return isinstance(item, int) or isinstance(item, str) and ("://" in item or item.startswith("/dev/"))


def open_each(
    source: Iterable[Any], color_format: str, vid_stride: int, stream_buffer: bool, files: list[Path]
) -> Iterator[Frame]:
    if isinstance(source, list | tuple):
        files += [Path(item) for item in source if isinstance(item, str | os.PathLike)]
    opened = (open_source(item, color_format, vid_stride, stream_buffer, files=files)[0] for item in source)
    return (frame for frames in opened for frame in frames)
