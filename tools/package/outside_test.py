"""Uses the project from outside its checkout, as its users do. It runs Bazel, so it is no Bazel test.

usage: python3 tools/package/outside_test.py [-v] [Archive | Wheel | Manual | Guides | Released | Consumers ...]

LIBREYOLO_TEST_SLOW=1 adds what takes minutes: the Bazel consumers, pip from git, the additions and Ray.
What is fetched through git is the last commit.
"""

import functools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from user_jobs import BIN, ROOT, assert_serves, assert_tracks_and_serves, build, installed, run_in, serving

slow = unittest.skipUnless(os.environ.get("LIBREYOLO_TEST_SLOW"), "LIBREYOLO_TEST_SLOW is not set")
SHARED = os.environ.get("LIBREYOLO_SHARED")
WORK = Path()


def run(*words, cwd=None, **options):
    return run_in(cwd or WORK, *words, **options)


def setUpModule():
    global WORK
    WORK = Path(tempfile.mkdtemp())
    unittest.addModuleCleanup(shutil.rmtree, WORK)
    build("//tools:libreyolo", "//tools/parity:write_inputs", "//tools/parity:write_task_inputs")
    run(BIN / "tools/parity/write_inputs", "yolo9_t", WORK)


def write_stand_ins(folder):
    """Seeded checkpoints where the published weights would be, so that their names need no download."""
    for name, case in {
        "LibreOWLv2b16": "owlv2_detect_b16",
        "LibreMobileSAMtiny/LibreMobileSAM.pt": "mobilesam_segment_tiny",
        "LibreSigLIP2b16-cls.pt": "siglip2_classify_b16",
        "LibreResNet18-cls.pt": "resnet_classify_18",
        "LibreHRNetw32-pose.pt": "hrnet_pose_w32",
        "ocr.pt": "ppocr_ocr_t",
    }.items():
        file = folder / "weights" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        run(BIN / "tools/parity/write_task_inputs", case, file.parent)
        file.with_name("model.pt").rename(file)


def labels_of(command, *more):
    answer = json.loads(run(*command, "predict", "model=model.pt", "source=image.png", "conf=0.3", "--json", *more))
    return [found["class"] for found in answer["results"][0]["detections"]]


@functools.cache
def expected_labels():
    labels = labels_of([BIN / "tools/libreyolo"])
    assert labels
    return labels


def assert_prints_detections(*program):
    assert [line.split()[0] for line in run(*program, "model.pt", "image.png").splitlines()] == expected_labels()


def assert_needs_no_cache(*program):
    """The dynamic linker must try no file of the build's cache, not even one that is missing."""
    tried = subprocess.run(
        program, cwd=WORK, env=os.environ | {"LD_DEBUG": "libs"}, capture_output=True, text=True
    ).stderr
    assert "-ly.so" in tried and not re.search(r"-[0-9a-f]{12}/lib", tried)


class Archive(unittest.TestCase):
    @classmethod
    def unpack(cls, target, name):
        build(f"//tools/package:{target}")
        run("tar", "xf", BIN / f"tools/package/{name}.tar.gz", "-C", cls.home.parent)

    @classmethod
    def setUpClass(cls):
        cls.home = WORK / "some place/libreyolo"
        cls.home.parent.mkdir()
        cls.unpack("archive", "libreyolo")
        cls.size = sum(file.stat().st_size for file in cls.home.rglob("*"))
        cls.command = cls.home / "bin/libreyolo"

    def test_runs_elsewhere_and_is_small(self):
        self.assertEqual(labels_of([self.command], "save=true"), expected_labels())
        assert_serves([self.command, "serve", "model=model.pt"], WORK, WORK / "image.png")
        assert_needs_no_cache(self.command, "version")
        self.assertLess(self.size, 50e6)
        self.assertIn("Apache", (self.home / "share/libreyolo/licenses/libabseil/LICENSE").read_text())

    def test_the_library_exports_the_header_and_nothing_else(self):
        exported = {
            line.split()[-1] for line in run("nm", "-D", "--defined-only", self.home / "lib/libreyolo.so").splitlines()
        }
        self.assertEqual(exported, set(re.findall(r"(ly_\w+)\(", (ROOT / "libreyolo/c_api.h").read_text())))

    @unittest.skipUnless(shutil.which("cmake"), "there is no cmake")
    def test_cmake(self):
        run(
            "cmake",
            "-S",
            ROOT / "examples/cmake",
            "-B",
            "build",
            f"-DCMAKE_PREFIX_PATH={self.home}",
            "-DCMAKE_C_FLAGS=-std=c99 -Wall -Wpedantic -Werror",
        )
        run("cmake", "--build", "build")
        assert_prints_detections("build/detect")
        assert_prints_detections("build/detect_cpp")
        assert_needs_no_cache("build/detect")

    @unittest.skipUnless(shutil.which("pkg-config"), "there is no pkg-config")
    def test_pkg_config(self):
        flags = run(
            "pkg-config",
            "--cflags",
            "--libs",
            "libreyolo",
            env=os.environ | {"PKG_CONFIG_PATH": str(self.home / "lib/pkgconfig")},
        )
        run("cc", ROOT / "examples/cmake/detect.c", "-o", "detect", *shlex.split(flags))
        assert_prints_detections("./detect")

    def test_bash_completes_commands_and_keys(self):
        script = 'PATH=$1/bin:$PATH; . "$1/share/bash-completion/completions/libreyolo"; COMP_LINE=$2; COMP_POINT=${#2}; COMP_WORDS=($2); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _libreyolo; echo "${COMPREPLY[@]}"'  # noqa: E501
        self.assertEqual(run("bash", "-c", script, "bash", self.home, "libreyolo tra"), "track train\n")
        self.assertEqual(run("bash", "-c", script, "bash", self.home, "libreyolo val eval_"), "eval_max_det=\n")

    @slow
    def test_the_additions(self):
        for name in ("ffmpeg", "onnxruntime", "torch"):
            self.unpack(name, f"libreyolo-{name}")
        run(self.command, "export", "model=model.pt", "out=model.onnx", "verify=true")
        assert_tracks_and_serves([self.command], WORK)
        self.assertEqual(labels_of([self.command], "backend=torch"), expected_labels())
        assert_needs_no_cache(self.command, "predict", "model=model.pt", "source=clip.mp4", "backend=torch")


def environment(name, *packages):
    run(sys.executable, "-m", "venv", name)
    run(WORK / name / "bin/pip", "install", *packages)
    return WORK / name / "bin"


@functools.cache
def environment_with_wheel():
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT)
    return environment("venv", *WORK.glob("*.whl"), "pillow")


class Wheel(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.bin = environment_with_wheel()

    def test_the_main_job(self):
        assert_prints_detections(self.bin / "python", ROOT / "examples/python/detect.py")
        self.assertEqual(labels_of([self.bin / "libreyolo"]), expected_labels())
        assert_needs_no_cache(self.bin / "python", "-c", "import libreyolo_cpp")
        assert_tracks_and_serves([self.bin / "libreyolo"], WORK)

    def test_it_says_what_it_holds(self):
        (about,) = self.bin.parent.glob("lib/*/site-packages/libreyolo_cpp-*.dist-info")
        self.assertRegex((about / "METADATA").read_text(), "License: MIT AND .*LGPL")
        notice = (about / "licenses/NOTICE").read_text()
        self.assertIn("complete source", notice)
        packages = re.findall(r"^(\S+) [\d.]\S*: ", notice, re.MULTILINE)
        self.assertLessEqual({"ffmpeg", "onnxruntime-cpp", "cpp-httplib", "libabseil"}, set(packages))
        self.assertFalse({"libopenvino", "cairo", "sdl3"} & set(packages))
        for package in packages:
            self.assertTrue(
                any(file.stat().st_size > 100 for file in (about / "licenses" / package).rglob("*")), package
            )

    def test_the_calls(self):
        write_stand_ins(WORK)
        build("//tools:libreyolo-torch")
        with mock.patch.dict(os.environ, PATH=f"{os.environ['PATH']}:{BIN}/tools"):
            run(self.bin / "python", "-I", ROOT / "tools/python/package_test.py")  # Not the sources beside it.

    @unittest.skipUnless(os.environ.get("LIBREYOLO_ORACLE"), "LIBREYOLO_ORACLE is not set")
    def test_beside_torch_a_script_changes_only_its_import(self):
        run(self.bin / "pip", "install", "--no-deps", "--target", "beside", *WORK.glob("*.whl"))
        # Python LibreYOLO ignores a checkpoint's imgsz.
        script = (ROOT / "examples/python/detect.py").read_text().replace("conf=0.3", "conf=0.3, imgsz=320")
        theirs = script.replace("from libreyolo_cpp", "from libreyolo")
        for both in (script + theirs, theirs + script):
            lines = run(
                os.environ["LIBREYOLO_ORACLE"],
                "-c",
                both,
                "./model.pt",
                "image.png",
                env=os.environ | {"PYTHONPATH": "beside", "HF_HUB_OFFLINE": "1"},
            ).splitlines()
            self.assertEqual(sorted(lines[: len(expected_labels())]), sorted(lines[len(expected_labels()) :]))

    @slow
    def test_from_git(self):
        programs = environment("from_git", f"git+file://{ROOT}")
        assert_prints_detections(programs / "python", ROOT / "examples/python/detect.py")
        assert_tracks_and_serves([programs / "libreyolo"], WORK)

    @slow
    def test_ray(self):
        run(self.bin / "pip", "install", "ray[data]")
        # In a network of its own, since Ray listens on every address and asks who hosts it.
        run(
            "unshare",
            "-rn",
            "sh",
            "-c",
            'ip link set lo up && exec "$@"',
            "sh",
            self.bin / "python",
            ROOT / "examples/ray/predict_folder_test.py",
        )


class Released(unittest.TestCase):
    """The promises of earlier releases that //compatibility:replay_test cannot check inside Bazel."""

    def test_our_python_callers(self):
        for caller in ROOT.glob("compatibility/*/caller.py"):
            folder = WORK / caller.parent.name
            shutil.unpack_archive(caller.with_name("stored.tar.xz"), folder)
            run(environment_with_wheel() / "python", "-I", caller, cwd=folder)

    @unittest.skipUnless(SHARED, "LIBREYOLO_SHARED is not set")
    def test_the_shared_replies(self):
        build("//tools:libreyolo", "//tools:libreyolo-torch")
        run(sys.executable, f"{SHARED}/released/check.py", BIN / "tools/libreyolo")

    @unittest.skipUnless(SHARED, "LIBREYOLO_SHARED is not set")
    def test_the_shared_programs(self):
        inputs = [f"{SHARED}/data/weights/LibreYOLOXn.pt", min(Path(SHARED).glob("data/coco_val/val2017/*"))]
        releases = list(Path(SHARED).glob("released/*/programs"))
        self.assertTrue(releases)
        for programs in releases:
            # As a repository beside this one, they reuse what is built already.
            folder = shutil.copytree(programs, WORK / programs.parent.name, copy_function=shutil.copyfile)
            folder.chmod(0o755)
            (folder / "WORKSPACE").touch()
            # From there, the main repository has the empty name.
            targets = folder / "BUILD.bazel"
            targets.write_text(targets.read_text().replace("@libreyolo//", "@//"))
            # The sandbox has a /tmp of its own.
            build(f"--override_repository=released={folder}", f"--sandbox_add_mount_pair={folder}", "@released//:all")
            for program in (
                [BIN / "external/released/consumer"],
                [BIN / "external/released/consumer_c"],
                [environment_with_wheel() / "python", "-I", folder / "consumer.py"],
            ):
                self.assertEqual(run(*program, *inputs).split()[-1], "OK")


class Manual(unittest.TestCase):
    @staticmethod
    def blocks(*languages):
        for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
            for language, code in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
                if language in languages:
                    yield page.name, code

    def test_code_is_quoted_from_files_that_are_built_or_run(self):
        files = run(
            "git",
            "ls-files",
            "-co",
            "--exclude-standard",
            "*.cc",
            "*.c",
            "*.h",
            "*.py",
            "*.bazel",
            "*WORKSPACE",
            "*CMakeLists.txt",
            cwd=ROOT,
        ).split()
        sources = ["".join((ROOT / file).read_text().split()) for file in files if (ROOT / file).exists()]
        for page, code in self.blocks("c", "cpp", "python", "starlark", "cmake"):
            self.assertTrue(any("".join(code.split()) in source for source in sources), f"{page}: {code}")

    def test_commands_run(self):
        build("//tools:libreyolo-torch")
        folder = WORK / "manual"
        for name in ("images/a.png", "images/b.png", "photo.jpg"):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(WORK / "image.png", folder / name)
        run(BIN / "tools/parity/write_inputs", "yolox_n", folder)
        write_stand_ins(folder)
        for name in ("best.pt", "LibreYOLOXn.pt", "LibreYOLO9t.pt", "yolox_s.pth"):
            shutil.copyfile(folder / "model.pt", folder / name)
        (folder / "images/a.txt").write_text("0 0.5 0.5 0.9 0.9\n")
        (folder / "data.yaml").write_text("train: images\nval: images\nnc: 5\n")
        run(BIN / "tools/libreyolo", "track", "model=best.pt", "source=images", "output_path=traffic.mp4", cwd=folder)
        (folder / "cams.txt").write_text("traffic.mp4\n")
        (folder / "names.txt").write_text("a\nb\nc\nd\ne\n")
        run(BIN / "tools/libreyolo", "export", "model=best.pt", "imgsz=64", "frigate", "out=other.onnx", cwd=folder)
        header = b"{'descr': '<f4', 'fortran_order': False, 'shape': (1, 3, 64, 64)}".ljust(118)
        (folder / "images.npy").write_bytes(b"\x93NUMPY\1\0\x76\0" + header + bytes(4 * 3 * 64 * 64))
        (folder / "people.yaml").write_text("train: images\nval: images\nnames: [person]\n")
        people = ["model=best.pt", "data=people.yaml", "epochs=1", "imgsz=64", "lr0=0", "project=.", "name=people"]
        run(BIN / "tools/libreyolo", "train", *people, cwd=folder)
        for code in (code for page, code in self.blocks("sh") if not page.startswith("guide-")):
            for words in (
                shlex.split(line, comments=True) for line in code.splitlines() if line.startswith("libreyolo ")
            ):
                # The stand-ins are small and have nameless classes, and there may be no GPU.
                words = [word for word in words[1:] if not word.startswith(("classes=", "device=", "max_drop="))]
                words = [re.sub("^detector=.*", "detector=people/weights/best.pt", word) for word in words]
                if words[0] == "serve":
                    assert_serves([BIN / "tools/libreyolo", *words], folder, WORK / "image.png")
                    continue
                less = {
                    "train": ["imgsz=64", "lr0=0"],
                    "quantize": ["keep_high_precision=head"],
                    "bench": ["seconds=0"],
                }.get(words[0], [])
                run(BIN / "tools/libreyolo", *words, *less, cwd=folder, env=os.environ | {"HF_HUB_OFFLINE": "1"})

    def lines_of(self, page):
        return [line for name, code in self.blocks("sh") if name == page for line in code.splitlines()]

    @unittest.skipUnless(shutil.which("curl"), "there is no curl")
    def test_requests_are_answered(self):
        shutil.copyfile(WORK / "model.pt", WORK / "best.pt")
        shutil.copyfile(WORK / "image.png", WORK / "photo.jpg")
        with serving([BIN / "tools/libreyolo", "serve", "model=best.pt"], WORK) as url:
            requests = [line for line in self.lines_of("serving.md") if line.startswith("curl ")]
            script = "\n".join(requests).replace("http://127.0.0.1:8000", url)
            answer = run("bash", "-ec", script, env=os.environ | {"no_proxy": "*"})
        self.assertIn("detections", json.loads(answer)["results"][0])
        self.assertEqual((WORK / "result.jpg").read_bytes()[:2], b"\xff\xd8")

    def test_the_example_kernels_are_loaded(self):
        listing = run("bash", "-ec", "\n".join(self.lines_of("kernels.md")), cwd=ROOT)
        self.assertNotEqual(listing, run(BIN / "tools/libreyolo", "kernels"))
        self.assertIn("attention", listing)

    def test_links_lead_somewhere(self):
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
            for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
                self.assertTrue((page.parent / link).exists(), f"{page.name}: {link}")


@slow
@unittest.skipUnless(SHARED, "LIBREYOLO_SHARED is not set")
class Guides(unittest.TestCase):
    def follow(self, name):
        """Runs a guide's commands as they are written. Apart from its numbers, the output that it shows must appear."""
        build("//tools:libreyolo", "//tools:libreyolo-torch")
        folder = WORK / name
        shutil.copytree(f"{SHARED}/data/coco_val/val2017", folder / "photos", copy_function=shutil.copyfile)
        for weights in ("LibreYOLOXn.pt", "LibreDEIMv2femto.pt"):
            shutil.copyfile(f"{SHARED}/data/weights/{weights}", folder / weights)
        shutil.copyfile(f"{SHARED}/data/video/car-detection.mp4", folder / "traffic.mp4")
        shutil.copyfile(ROOT / "libreyolo/image/sample.jpg", folder / "photo.jpg")
        variables = os.environ | {"CHECKOUT": str(ROOT), "PATH": f"{BIN}/tools:{os.environ['PATH']}"}
        blocks = [
            (language, code)
            for language in ("sh", "text")
            for page, code in Manual.blocks(language)
            if page == f"guide-{name}.md"
        ]
        script = "".join(code for language, code in blocks if language == "sh")
        output = run("bash", "-ec", "exec 2>&1\n" + script, cwd=folder, env=variables)
        for shown in (code.strip() for language, code in blocks if language == "text"):
            self.assertRegex(output, re.sub(r"\d+", r"\\d+", re.escape(shown)))
        return output

    def test_photos_to_an_int8_model(self):
        output = self.follow("fine-tune")
        self.assertGreater(float(re.search(r"Best: epoch \d+, mAP50 ([\d.]+)", output)[1]), 0.7)
        self.assertRegex(output, "photo.jpg: .* cup")

    def test_cameras_to_counts(self):
        self.assertIn("road, middle: 2 forward, 2 backward", self.follow("count"))

    def test_a_model_inside_a_program(self):
        self.assertIn("cup 0.890", self.follow("embed"))


@slow
class Consumers(unittest.TestCase):
    """Bazel's own rule sets are replaced by stand-ins, so that nothing comes from its registry."""

    def example(self, name, file, local, remote):
        folder = shutil.copytree(ROOT / "examples" / name, WORK / self.id(), ignore=shutil.ignore_patterns("bazel-*"))
        commit = run("git", "rev-parse", "HEAD", cwd=ROOT).strip()
        text = (
            (folder / file)
            .read_text()
            .replace(local, remote)
            .replace('path = "../.."', f'remote = "file://{ROOT}", commit = "{commit}"')
        )
        (folder / file).write_text(text)
        self.addCleanup(run, ROOT / "bazelw", "clean", "--expunge", cwd=folder)
        return folder

    def workspace(self, first=""):
        folder = self.example(
            "workspace",
            "WORKSPACE",
            "local_repository(\n",
            first + 'load("@bazel_tools//tools/build_defs/repo:git.bzl", "git_repository")\ngit_repository(',
        )
        with open(folder / "WORKSPACE", "a") as file:
            file.write(
                'load("@libreyolo//third_party/stand_ins:repositories.bzl", "rule_stand_ins")\nrule_stand_ins()\n'
            )
        return folder

    def assert_detects_without_libtorch(self, folder):
        run(ROOT / "bazelw", "build", "//:all", cwd=folder)
        assert_prints_detections(folder / "bazel-bin/detect")
        fetched = os.listdir(Path(run(ROOT / "bazelw", "info", "output_base", cwd=folder).strip(), "external"))
        self.assertEqual([name for name in fetched if "libreyolo_torch" in name], [])

    def test_workspace(self):
        folder = self.workspace()
        self.assert_detects_without_libtorch(folder)
        self.assertIn("class_4", run(folder / "bazel-bin/class_names", "model.pt"))
        chosen = run(folder / "bazel-bin/show_kernels").splitlines()
        self.assertEqual(chosen, ["expectation: running_sums", "narrow_pool: highway", "pool: highway"])

    def test_an_abseil_of_its_own_is_used(self):
        prefix = installed("libraries")
        abseil = WORK / "abseil"
        shutil.copytree(prefix / "include/absl", abseil / "include/absl")
        libraries = ["-Wl,--as-needed", f"-Wl,-rpath,{prefix}/lib", *map(str, prefix.glob("lib/libabsl_*.so"))]
        (abseil / "WORKSPACE").touch()
        (abseil / "BUILD").write_text(
            f'cc_library(name="all_of_it", hdrs=glob(["include/**"]), includes=["include"], defines=["THEIRS"], '
            f'linkopts={libraries}, visibility=["//visibility:public"])'
        )
        for package, _, name in (
            target.partition(":")
            for target in re.findall(r'^    "(\S+)",', (ROOT / "third_party/abseil.bzl").read_text(), re.MULTILINE)
        ):
            (abseil / "absl" / package).mkdir(parents=True, exist_ok=True)
            with open(abseil / "absl" / package / "BUILD", "a") as file:
                file.write(
                    f'alias(name="{name or package}", actual="//:all_of_it", visibility=["//visibility:public"])\n'
                )
        folder = self.workspace(f'local_repository(name = "com_google_absl", path = "{abseil}")\n')
        with open(folder / "class_names.cc", "a") as file:
            file.write("static_assert(THEIRS);\n")
        run(ROOT / "bazelw", "build", "//:class_names", cwd=folder)
        self.assertIn("class_4", run(folder / "bazel-bin/class_names", "model.pt"))
        self.assertNotIn(
            "libreyolo_libraries//:absl", run(ROOT / "bazelw", "cquery", "deps(//:class_names)", cwd=folder)
        )

    def test_bzlmod(self):
        folder = self.example("bzlmod", "MODULE.bazel", "local_path_override(\n", "git_override(")
        modules = WORK / "modules"
        shutil.copytree(
            Path(run(ROOT / "bazelw", "info", "install_base", cwd=ROOT).strip(), "platforms"), modules / "platforms"
        )
        texts = {
            "platforms": 'use_repo(use_extension("//host:extension.bzl", "host_platform"), "host_platform")',
            **dict.fromkeys(
                [f"rules_{name}" for name in ("cc", "java", "license", "proto", "python")]
                + ["buildozer", "protobuf", "zlib", "apple_support"],
                "",
            ),
        }
        flags = [f"--registry=file://{modules}", "--lockfile_mode=off", "--noenable_workspace"]
        for name, text in texts.items():
            (modules / name).mkdir(exist_ok=True)
            (modules / name / "MODULE.bazel").write_text(f'module(name = "{name}")\n{text}\n')
            flags.append(f"--override_module={name}={modules / name}")
        stand_in = Path(run(ROOT / "bazelw", "info", "output_base", cwd=ROOT).strip(), "external/rules_cc/cc")
        shutil.copytree(stand_in, modules / "rules_cc/cc")
        (folder / ".bazelrc").write_text("common " + " ".join(flags))
        self.assert_detects_without_libtorch(folder)


if __name__ == "__main__":
    unittest.main()
