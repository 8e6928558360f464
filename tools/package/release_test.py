"""The release files for x86-64, in a Debian that is older than the build machine. It needs root and debootstrap."""

import os
import shutil
import sys
import tempfile
import unittest
from pathlib import Path

from user_jobs import BIN, ROOT, assert_tracks_and_serves, build, installed, run_in


@unittest.skipUnless(os.geteuid() == 0 and shutil.which("debootstrap"), "there is no debootstrap, or we are not root")
class Release(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.debian = Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, cls.debian)
        cls.debian.chmod(0o755)
        run_in(ROOT, "debootstrap", "--variant=minbase", "bullseye", cls.debian)
        cls.work = cls.debian / "work"
        # That Debian's own Python is too old for the package.
        python = installed("nanobind")
        shutil.copytree(python, cls.debian / "python", symlinks=True)
        cls.python = python / "bin/python3.12"
        environment = os.environ | {"LIBREYOLO_PYTHON": str(cls.python)}
        run_in(ROOT, "tools/package/release", cls.work, "x86_64", env=environment)
        build("//tools/parity:write_inputs")
        run_in(cls.work, BIN / "tools/parity/write_inputs", "yolo9_t", ".")

    def inside(self, *words):
        script = 'mount -t proc proc "$0/proc" && exec chroot "$0" env -C /work "$@"'
        return ["unshare", "--mount", "sh", "-c", script, self.debian, *words]

    def test_the_checksums(self):
        self.assertEqual(run_in(self.work, "sha256sum", "--check", "SHA256SUMS").count(": OK"), 6)

    def test_the_archive(self):
        for archive in self.work.glob("libreyolo-*.tar.gz"):
            run_in(self.work, "tar", "xf", archive)
        command = self.inside("libreyolo/bin/libreyolo")
        self.assertIn("class_", run_in(self.work, *command, "predict", "model=model.pt", "source=image.png"))
        assert_tracks_and_serves(command, self.work)
        run_in(self.work, *command, "export", "model=model.pt", "verify=true")
        run_in(self.work, *command, "predict", "model=model.pt", "source=image.png", "backend=torch")

    def test_the_wheel(self):
        (wheel,) = self.work.glob("*.whl")
        run_in(self.work, self.python, "-m", "pip", "install", "--target=site", wheel)
        python = self.inside("env", "PYTHONPATH=site", "/python/bin/python3.12")
        shutil.copy(ROOT / "examples/python/detect.py", self.work)
        self.assertIn("class_", run_in(self.work, *python, "detect.py", "model.pt", "image.png"))
        assert_tracks_and_serves([*python, "site/bin/libreyolo"], self.work)

    def test_auditwheel_agrees_with_the_tag(self):
        run_in(self.work, sys.executable, "-m", "venv", "tools")
        run_in(self.work, "tools/bin/pip", "install", "auditwheel")
        report = " ".join(run_in(self.work, "tools/bin/auditwheel", "show", *self.work.glob("*.whl")).split())
        self.assertRegex(report, 'is consistent with the following platform tag: "manylinux_2_(17|24|2[678])_x86_64"')

    def test_the_workflow(self):
        run_in(ROOT, installed("actionlint") / "bin/actionlint", ".github/workflows/release.yml")


if __name__ == "__main__":
    unittest.main()
