"""Writes what Pillow, OpenCV and Python LibreYOLO make of seeded images, for oracle_test.cc.

usage: oracle_cases.py decode OUT_DIR [IMAGE_DIR]    NAME, and its upright pixels as NAME.rgb
       oracle_cases.py preprocess OUT_DIR            NAME.png, and inputs as NAME.RECIPE.f32
"""

import shutil
import sys
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

RANDOM = np.random.default_rng(3)
INPUT = (96, 128)
MODES = {
    "jpg": ["L", "RGB", "CMYK"],
    "png": ["1", "L", "LA", "P", "RGB", "RGBA"],
    "webp": ["RGB", "RGBA"],
    "bmp": ["1", "L", "P", "RGB", "RGBA"],
    "tiff": ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK"],
}
OPTIONS: dict[str, list[dict[str, Any]]] = {
    "jpg": [{"progressive": True}, {"subsampling": 0}, {"subsampling": 1}, {"keep_rgb": True}],
    "png": [{"transparency": (1, 2, 3)}],
    "webp": [{"lossless": True}, {"save_all": True, "append_images": [Image.new("RGB", (37, 21))]}],
    "tiff": [{"compression": name} for name in ("tiff_lzw", "tiff_adobe_deflate", "packbits", "jpeg")]
    + [{"big_tiff": True}],
}


def noise(mode: str, width: int = 37, height: int = 21) -> Any:
    if mode in ("1", "P"):
        return noise("RGB", width, height).convert(mode)
    return Image.frombytes(mode, (width, height), RANDOM.bytes(width * height * Image.getmodebands(mode)))


def write_decode_cases(out: Path, folders: list[str]) -> None:
    for suffix, modes in MODES.items():
        for mode in modes:
            noise(mode).save(out / f"{mode}.{suffix}")
        for index, options in enumerate(OPTIONS.get(suffix, [])):
            noise("RGB").save(out / f"option{index}.{suffix}", **options)
        for orientation in range(1, 9):
            exif = Image.Exif()
            exif[ExifTags.Base.Orientation] = orientation
            noise("RGB", 100, 40).save(out / f"exif{orientation}.{suffix}", exif=exif)
    for suffix in ("png", "tiff"):
        for channels in (1, 3, 4):
            cv2.imwrite(str(out / f"deep{channels}.{suffix}"), RANDOM.integers(0, 65536, (9, 14, channels), np.uint16))
    for folder in folders:
        for path in Path(folder).glob("*/*"):
            if path.suffix != ".txt":
                shutil.copy(path, out)
    for path in list(out.iterdir()):
        with path.open("rb") as file:
            image = ImageOps.exif_transpose(Image.open(file))
        if image.mode == "I;16":  # Pillow would clip these to white.
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        Path(f"{path}.rgb").write_bytes(image.convert("RGB").tobytes())


def write_preprocess_cases(out: Path) -> None:
    from libreyolo.preprocess import yolo9, yolox

    sizes = [(1, 1), (128, 96), (256, 192), (64, 48), (384, 288), (1500, 1100), (12, 1000), (1000, 9), (2, 50)]
    sizes += [(int(w), int(h)) for w, h in RANDOM.integers(8, 500, (40, 2))]
    for width, height in sizes:
        image, name = noise("RGB", width, height), f"{width}x{height}"
        image.save(out / f"{name}.png", compress_level=1)
        pixels = np.asarray(image)
        inputs = {
            "yolox": yolox.preprocess_numpy(pixels, INPUT)[0].transpose(1, 2, 0),
            "yolo9": yolo9.preprocess_numpy(pixels, INPUT)[0].transpose(1, 2, 0),
            "yolo9_centre": yolo9.preprocess_numpy(pixels, INPUT, "center")[0].transpose(1, 2, 0),
            "pillow_stretch": image.resize(INPUT[::-1], Image.Resampling.BILINEAR),
            "opencv_stretch": cv2.resize(pixels, INPUT[::-1]),
        }
        for recipe, values in inputs.items():
            (out / f"{name}.{recipe}.f32").write_bytes(np.asarray(values, np.float32).tobytes())


if __name__ == "__main__":
    if sys.argv[1] == "decode":
        write_decode_cases(Path(sys.argv[2]), sys.argv[3:])
    else:
        write_preprocess_cases(Path(sys.argv[2]))
