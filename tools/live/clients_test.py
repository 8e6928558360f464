"""The server with its real clients, behind nginx, and under long overload.

It needs the packages of requirements.txt. LIBREYOLO_SCREENSHOT names a file for a picture of the page.
"""

import collections
import io
import json
import os
import random
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
import requests
import tritonclient.http as triton
from deepstack_sdk import Detection, ServerConfig
from harness import ROOT, Server, ask, free_port, predicted, write_seeded
from PIL import Image
from playwright.sync_api import expect, sync_playwright

SHARED = os.environ.get("LIBREYOLO_SHARED")
WORK = Path()
PHOTOS = []


def needs(program):
    return unittest.skipUnless(shutil.which(program), f"there is no {program}")


def setUpModule():
    """Takes real weights and photos if there are any."""
    global WORK, PHOTOS
    WORK = Path(tempfile.mkdtemp())
    unittest.addModuleCleanup(shutil.rmtree, WORK)
    write_seeded(WORK, a="yolo9_t", b="yolox_n")
    PHOTOS = [WORK / "a.png"]
    if SHARED:
        shutil.copyfile(f"{SHARED}/data/weights/LibreYOLOXn.pt", WORK / "a.pt")
        shutil.copyfile(f"{SHARED}/data/weights/LibreDEIMv2femto.pt", WORK / "b.pt")
        PHOTOS = sorted(Path(SHARED).glob("data/coco_val/val2017/*.jpg"))


class Clients(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.server = cls.enterClassContext(Server("model=a.pt,b.pt", cwd=WORK))
        source = "source=" + ",".join(map(str, PHOTOS))
        cls.expected = {
            name: [result["detections"] for result in predicted(f"model={name}.pt", source, cwd=WORK)["results"]]
            for name in "ab"
        }
        assert cls.expected["a"][0]

    def assert_same(self, got, want, pixels):
        """`got` has a label, a confidence and four corners for each object."""
        self.assertEqual([label for label, *_ in got], [one["class"] for one in want])
        numpy.testing.assert_allclose([one[1] for one in got], [one["confidence"] for one in want], atol=1e-4)
        numpy.testing.assert_allclose([one[2:] for one in got], [one["bbox_xyxy"] for one in want], atol=pixels)

    @needs("curl")
    def test_curl(self):
        for photo, want in zip(PHOTOS, self.expected["b"], strict=True):
            for upload in (["--data-binary", f"@{photo}"], ["-F", f"image=@{photo}"], ["-XPOST", "-T", "-"]):
                with photo.open("rb") as stdin:
                    reply = subprocess.check_output(
                        ["curl", "-sSf", *upload, f"{self.server.url}/models/b/predict"], stdin=stdin
                    )
                self.assertEqual(json.loads(reply)["results"][0]["detections"], want)

    def test_tritonclient(self):
        client = self.enterContext(triton.InferenceServerClient(f"127.0.0.1:{self.server.port}"))
        self.assertTrue(client.is_server_live() and client.is_server_ready() and client.is_model_ready("a", "1"))
        self.assertFalse(client.is_model_ready("c"))
        self.assertIn("binary_tensor_data", client.get_server_metadata()["extensions"])
        self.assertEqual(
            [one["name"] for one in client.get_model_metadata("a")["outputs"]][:3], ["boxes", "scores", "classes"]
        )
        for photo, want in zip(PHOTOS, self.expected["a"], strict=True):
            file, pixels = (
                numpy.array([photo.read_bytes()], dtype=object),
                numpy.array(Image.open(photo).convert("RGB")),
            )
            for array, kind in ((file, "BYTES"), (pixels, "UINT8")):
                image = triton.InferInput("image", list(array.shape), kind)
                image.set_data_from_numpy(array)
                result = client.infer("a", [image])
                labels, scores, boxes = map(result.as_numpy, ("labels", "scores", "boxes"))
                self.assert_same(
                    [(label.decode(), score, *box) for label, score, box in zip(labels, scores, boxes, strict=True)],
                    want,
                    0.051,
                )
        as_json = [triton.InferRequestedOutput("classes", binary_data=False)]
        self.assertEqual(
            client.infer("a", [image], outputs=as_json, parameters={"conf": 0.0, "max_det": 3})
            .as_numpy("classes")
            .shape,
            (3,),
        )
        self.assertRaisesRegex(triton.InferenceServerException, "no model", client.infer, "c", [image])

    def test_deepstack_sdk(self):
        for name, detector in (
            ("a", Detection(ServerConfig(self.server.url))),
            ("b", Detection(ServerConfig(self.server.url), "b")),
        ):
            for photo, want in zip(PHOTOS, self.expected[name], strict=True):
                found = detector.detectObject(photo.read_bytes(), min_confidence=0.25)
                with Image.open(photo) as image:  # These clients crop by the boxes, so they get them clipped.
                    want = [one | {"bbox_xyxy": numpy.clip(one["bbox_xyxy"], 0, image.size * 2)} for one in want]
                self.assert_same(
                    [(one.label, one.confidence, one.x_min, one.y_min, one.x_max, one.y_max) for one in found],
                    want,
                    0.551,
                )

    def test_the_request_that_frigate_sends(self):
        """It posts a square JPEG with an empty key, has room for 20 objects, and stops at the first weak one."""
        square = io.BytesIO()
        Image.open(PHOTOS[0]).convert("RGB").resize((320, 320)).save(square, "JPEG")
        (WORK / "square.jpg").write_bytes(square.getvalue())
        url = f"{self.server.url}/v1/vision/detection?max_det=20"
        found = requests.post(url, data={"api_key": ""}, files={"image": square.getvalue()}, timeout=10).json()[
            "predictions"
        ]
        want = predicted("model=a.pt", "source=square.jpg", "max_det=20", cwd=WORK)["results"][0]["detections"]
        keys = ("label", "confidence", "x_min", "y_min", "x_max", "y_max")
        self.assert_same([[one[key] for key in keys] for one in found], want, 0.551)

    @needs("promtool")
    def test_promtool(self):
        self.server.ask("/predict", PHOTOS[0].read_bytes())
        metrics = self.server.ask("/metrics").body
        self.assertIn(b"_bucket{", metrics)
        subprocess.run(["promtool", "check", "metrics"], input=metrics, check=True)

    def test_schemathesis(self):
        # The HTTP library answers a method that it does not know, such as QUERY, with 400 before any route sees it.
        methods = 'unexpected-methods = ["GET", "PUT", "POST", "DELETE", "OPTIONS", "PATCH", "TRACE"]'
        (WORK / "schemathesis.toml").write_text(f'[parameters]\n"path.model" = "a"\n[phases.coverage]\n{methods}\n')
        # Random bytes fit the schema, but are no image, so they are rightly refused.
        options = ["--checks=all", "--exclude-checks=positive_data_acceptance", "--seed=1", "--max-examples=30"]
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{self.server.url}/openapi.json", *options]
        done = subprocess.run(command, cwd=WORK, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stdout)

    @needs("chromium")
    def test_the_page(self):
        with sync_playwright() as playwright:
            quiet = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
            page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet).new_page()
            page.goto(self.server.url)
            photo = shutil.copyfile(PHOTOS[0], WORK / "it's <b>mine.jpg")
            page.set_input_files("#file", photo)
            expect(page.locator("#rows td:first-child")).to_have_text([one["class"] for one in self.expected["a"][0]])
            page.select_option("#model", index=1)
            page.fill("#conf", "0.4")
            want = [one for one in self.expected["b"][0] if one["confidence"] > 0.4]
            expect(page.locator("#rows td:first-child")).to_have_text([one["class"] for one in want])
            page.wait_for_load_state("networkidle")
            with Image.open(photo) as image:
                self.assertEqual(page.locator("#picture").evaluate("picture => picture.naturalWidth"), image.width)
            reply = subprocess.check_output([*shlex.split(page.inner_text("#curl")), "-s"], cwd=WORK)
            self.assertEqual(json.loads(reply)["results"][0]["detections"], want)
            if os.environ.get("LIBREYOLO_SCREENSHOT"):
                page.screenshot(path=os.environ["LIBREYOLO_SCREENSHOT"], full_page=True)


class Deployed(unittest.TestCase):
    @needs("nginx")
    def test_behind_nginx_stopping_a_server_loses_nothing(self):
        port = free_port()
        first, second = (self.enterContext(Server("model=a.pt", "threads=1", cwd=WORK)) for _ in range(2))
        (site,) = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs/serving.md").read_text(), re.DOTALL)
        site = (
            site.replace("8001", str(first.port))
            .replace("8002", str(second.port))
            .replace("listen 8080", f"listen 127.0.0.1:{port}")
        )
        folders = "".join(f"{kind}_temp_path {WORK};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        config = (
            f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {folders} {site} }}"
        )
        (WORK / "nginx.conf").write_text(config)
        nginx = self.enterContext(subprocess.Popen(["nginx", "-p", WORK, "-c", "nginx.conf", "-e", "nginx.log"]))
        self.addCleanup(nginx.terminate)
        time.sleep(1)
        photo = PHOTOS[0].read_bytes()
        with ThreadPoolExecutor(8) as pool:
            statuses = pool.map(lambda _: ask(port, "/predict", photo).status, range(600))
            while first.metric("libreyolo_requests_total", "/predict") < 50:
                time.sleep(0.05)
            first.process.terminate()
            self.assertEqual(collections.Counter(statuses), {200: 600})
        self.assertEqual(first.process.wait(10), 0)
        self.assertGreater(second.metric("libreyolo_requests_total", "/predict"), 400)


class Overload(unittest.TestCase):
    def test_ten_minutes_at_three_times_its_capacity(self):
        photos = [photo.read_bytes() for photo in PHOTOS]
        choose = random.Random(1).choice
        bad = [b"", b"no image at all, but words", photos[0][:300], bytes(3_000_000)]
        with Server("model=a.pt", "max_bytes=2000000", cwd=WORK) as server, ThreadPoolExecutor(64) as pool:
            start = time.monotonic()
            list(pool.map(lambda _: [server.ask("/predict", choose(photos)) for _ in range(60)], range(8)))
            rate = 3 * 480 / (time.monotonic() - start)
            statuses, megabytes = collections.Counter(), []
            start, count = time.monotonic(), 0
            for _ in range(10):
                replies = []
                for _ in range(round(60 * rate)):
                    count += 1
                    time.sleep(max(start + count / rate - time.monotonic(), 0))
                    body = choose(bad if count % 20 == 0 else photos)
                    replies.append(pool.submit(lambda body: server.ask("/predict", body).status, body))
                statuses.update(reply.result() for reply in replies)
                megabytes.append(round(server.megabytes()))
        print(
            f"\n{rate:.0f} a second for {time.monotonic() - start:.0f} s: {dict(statuses)}; MB: {megabytes}",
            file=sys.stdout,
        )
        self.assertEqual(set(statuses), {200, 400, 413, 503})
        self.assertLess(max(megabytes[5:]), 1.1 * max(megabytes[:3]))


if __name__ == "__main__":
    unittest.main()
