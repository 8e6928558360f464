"""The product for 64-bit Arm, under qemu, against the build for x86-64. try_arm runs this.

Emulation shows that the results are right, and nothing about speed.
"""

import functools
import json
import os
import shutil
import sys
import tempfile
import unittest
from pathlib import Path

from user_jobs import BIN, ROOT, assert_tracks_and_serves, build, installed, run_in

sys.path.insert(0, str(ROOT / "tools/peers"))
import inner_loops

SHARED = os.environ.get("LIBREYOLO_SHARED")
# The microkernels that each CPU must choose for fp32, half and int8.
CPUS = {"cortex-a53": ["fma", "fma", "int16"], "cortex-a76": ["fma", "fp16", "sdot"], "max": ["fma", "fp16", "usmmla"]}
WORK = Path()


def setUpModule():
    global WORK
    WORK = Path(tempfile.mkdtemp())
    unittest.addModuleCleanup(shutil.rmtree, WORK)


def run(*words, **options):
    return run_in(WORK, *words, **options)


@functools.cache
def emulator(cpu):
    prefix = installed("gcc_aarch64")
    # The sysroot lacks the C++ runtime, which every real system has.
    runtime = next(prefix.glob("lib/gcc/*/*/libstdc++.so.6")).parent
    system = ["-L", prefix / "aarch64-conda-linux-gnu/sysroot", "-E", f"LD_LIBRARY_PATH={runtime}"]
    return [prefix / "bin/qemu-execve-aarch64", "-cpu", cpu, *system]


@functools.cache
def x86():
    """Returns the command, after writing seeded checkpoints and their image."""
    build("//tools:libreyolo", "//tools/parity:write_inputs")
    for case in ("deimv2_atto", "yolo9_t"):
        run(BIN / "tools/parity/write_inputs", case, WORK)
        shutil.copy(WORK / "model.pt", WORK / f"{case}.pt")
    return [(BIN / "tools/libreyolo").resolve()]


@functools.cache
def arm(cpu):
    if not (WORK / "libreyolo").exists():
        build("--config=aarch64", "//tools/package:archive", "//tools/package:ffmpeg")
        for name in ("libreyolo", "libreyolo-ffmpeg"):
            run("tar", "xf", BIN / f"tools/package/{name}.tar.gz")
    return [*emulator(cpu), WORK / "libreyolo/bin/libreyolo"]


def detections(command, model, image, *keys):
    answer = json.loads(run(*command, "predict", f"model={model}", f"source={image}", "--json", *keys))
    return answer["results"][0]["detections"]


class Gates(unittest.TestCase):
    def test_each_cpu_passes(self):
        # The build runs each gate on a CPU with every extension. An older one must never meet their instructions.
        kernels = sorted(path.parent.relative_to(ROOT) for path in ROOT.glob("kernels/**/cpu/BUILD.bazel"))
        self.assertGreater(len(kernels), 10)
        build("--config=aarch64", *(f"//{kernel}:cpu_{part}" for kernel in kernels for part in ("checker", "gate")))
        for cpu in ("cortex-a53", "cortex-a76"):
            for kernel in kernels:
                with self.subTest(cpu=cpu, kernel=str(kernel)):
                    run(*emulator(cpu), BIN / kernel / "cpu_checker")

    def test_the_inner_loops_keep_the_multipliers_busy(self):
        build("--config=aarch64", "//kernels/gemm")
        loops = inner_loops.analyse((BIN / "kernels/gemm/libgemm.a").resolve())
        self.assertEqual(len(loops), 7)
        for loop in loops:
            with self.subTest(loop=loop):
                self.assertGreaterEqual(loop.share_of_peak, 0.85)
                self.assertEqual(loop.spills, 0)


class Archive(unittest.TestCase):
    def assert_alike(self, got, want, pixels, confidence):
        """An object near the threshold of 0.25, or near the limit of 300, may be on either side of it."""
        self.assertTrue(want)
        for ours, others in ((got, want), (want, got)):
            for one in (one for one in ours[:100] if one["confidence"] > 0.25 + confidence):
                matches = [
                    other
                    for other in others
                    if other["class"] == one["class"]
                    and abs(other["confidence"] - one["confidence"]) <= confidence
                    and all(abs(a - b) <= pixels for a, b in zip(other["bbox_xyxy"], one["bbox_xyxy"], strict=True))
                ]
                self.assertTrue(matches, f"{one} is not among {others}")

    def test_each_cpu_gets_its_microkernels(self):
        for cpu, names in CPUS.items():
            answer = json.loads(run(*arm(cpu), "kernels", "--json"))
            self.assertEqual(list(answer["microkernels"].values()), names)
            self.assertEqual(answer["slots"]["conv"]["active"], "highway")

    def test_seeded_weights_give_the_same_detections(self):
        for model in ("yolo9_t.pt", "deimv2_atto.pt"):
            want = detections(x86(), model, "image.png")
            self.assert_alike(detections(arm("cortex-a53"), model, "image.png"), want, 0.15, 0.001)

    @unittest.skipUnless(SHARED, "LIBREYOLO_SHARED is not set")
    def test_real_weights_give_the_same_detections(self):
        photos = Path(SHARED, "data/coco_val/val2017")
        for name in ("LibreYOLOXn", "LibreDEIMv2atto"):
            model, photo = Path(SHARED, f"data/weights/{name}.pt"), min(photos.iterdir())
            run(*x86(), "quantize", f"model={model}", "recipe=w8a8", f"calib={photos}", "samples=16", "out=int8.pt")
            floats = detections(x86(), model, photo)
            for cpu in CPUS:
                with self.subTest(model=name, cpu=cpu):
                    self.assert_alike(detections(arm(cpu), model, photo), floats, 0.15, 0.001)
                    self.assert_alike(detections(arm(cpu), model, photo, "half"), floats, 2, 0.02)
            # A CPU without a product of bytes computes some int8 layers in floats, so like is compared with like.
            for x86_command in (["env", "LIBREYOLO_MAX_ISA=avx2", *x86()], x86()):
                widens = json.loads(run(*x86_command, "kernels", "--json"))["microkernels"]["int8"] == "int16"
                want = detections(x86_command, "int8.pt", photo)
                for cpu in (cpu for cpu, names in CPUS.items() if (names[2] == "int16") == widens):
                    with self.subTest(model=name, int8=True, cpu=cpu):
                        self.assert_alike(detections(arm(cpu), "int8.pt", photo), want, 0.15, 0.001)
            (WORK / "int8.pt").unlink()

    def test_it_tracks_and_serves(self):
        x86()
        assert_tracks_and_serves(arm("cortex-a76"), WORK)

    @unittest.skipUnless(SHARED, "LIBREYOLO_SHARED is not set")
    def test_it_tracks_the_sample_video(self):
        keys = [f"model={SHARED}/data/weights/LibreYOLOXn.pt", f"source={SHARED}/data/video/car-detection.mp4"]
        keys += ["vid_stride=6", "imgsz=224", "save_mot"]
        frames = {}  # The ids may differ, since FFmpeg rounds colours otherwise on each platform.
        for name, command in (("x86", x86()), ("arm", arm("cortex-a76"))):
            run(*command, "track", *keys, f"output_path={name}")
            frames[name] = [line.split(",")[0] for line in (WORK / name / "car-detection.txt").read_text().split()]
        self.assertTrue(frames["x86"])
        self.assertEqual(frames["arm"], frames["x86"])

    def test_an_onnx_file_runs(self):
        run(*x86(), "export", "model=yolo9_t.pt", "out=yolo9.onnx")
        want = detections(x86(), "yolo9_t.pt", "image.png")
        self.assert_alike(detections(arm("cortex-a76"), "yolo9.onnx", "image.png"), want, 0.15, 0.001)

    def test_the_c_library(self):
        want, program = detections(x86(), "model.pt", "image.png", "conf=0.3"), arm("cortex-a53")[:-1]
        compiler = installed("gcc_aarch64") / "bin/aarch64-conda-linux-gnu-gcc"
        flags = ["-Ilibreyolo/include", "-Llibreyolo/lib", "-lreyolo", f"-Wl,-rpath,{WORK}/libreyolo/lib"]
        run(compiler, ROOT / "examples/cmake/detect.c", "-o", "detect", *flags, "-Wl,--allow-shlib-undefined")
        lines = run(*program, "detect", "model.pt", "image.png").splitlines()
        self.assertEqual([line.split()[0] for line in lines], [one["class"] for one in want])

    def test_the_wheel(self):
        want = detections(x86(), "model.pt", "image.png", "conf=0.3")
        headers_of = installed("nanobind") / "bin/python3.12"
        build("--config=aarch64", f"--repo_env=LIBREYOLO_PYTHON={headers_of}", "//tools/python:wheel")
        run_in(ROOT, sys.executable, "-B", "tools/python/build_backend.py", WORK)
        platform = ["--python-version=3.12", "--platform=manylinux_2_34_aarch64", "--platform=manylinux_2_28_aarch64"]
        run(
            sys.executable,
            "-m",
            "pip",
            "install",
            "--target=site",
            "--only-binary=:all:",
            *platform,
            *WORK.glob("*.whl"),
        )
        python = [*emulator("cortex-a76"), installed("python.linux-aarch64") / "bin/python3.12"]
        script = [ROOT / "examples/python/detect.py", "model.pt", "image.png"]
        lines = run(*python, *script, env=os.environ | {"PYTHONPATH": "site"}).splitlines()
        self.assertEqual([line.split()[0] for line in lines], [one["class"] for one in want])


if __name__ == "__main__":
    unittest.main()
