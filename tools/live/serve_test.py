"""The server, through plain HTTP. It runs Bazel, so it is no Bazel test."""

import base64
import contextlib
import json
import random
import shutil
import signal
import socket
import struct
import tempfile
import time
import unittest
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

from harness import Server, predicted, wait_until, write_seeded

WORK = Path()
PHOTO = b""
TASKS = {
    "mask": ("dfine_segment_n", ["masks"]),
    "pose": ("yolonas_pose_n", ["keypoints"]),
    "kind": ("resnet_classify_18", []),
    "depth": ("zipdepth_depth_b", []),
    "text": ("ppocr_ocr_t", ["ocr_texts"]),
    "spots": ("fomo_point_s", []),
    "person": ("hrnet_pose_w32", ["keypoints"]),
    "words": ("owlv2_detect_b16", []),
}
# A request that keeps a thread busy until its client leaves, or for many seconds.
SLOW = "/predict?tiling&imgsz=640&overlap_ratio=0.9"


def setUpModule():
    global WORK, PHOTO
    WORK = Path(tempfile.mkdtemp())
    unittest.addModuleCleanup(shutil.rmtree, WORK)
    write_seeded(WORK, a="yolo9_t", b="yolox_n", **{name: case for name, (case, _) in TASKS.items()})
    PHOTO = (WORK / "a.png").read_bytes()


def png(width, height, rows):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    head = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return (
        b"\x89PNG\r\n\x1a\n"
        + head
        + chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row for row in rows)))
        + chunk(b"IEND", b"")
    )


LARGE = png(1800, 1800, [bytes(5400)] * 1800)


def form(*files, **fields):
    parts = [(f'name="{name}"; filename="{file}"', content) for name, file, content in files]
    parts += [(f'name="{name}"', value.encode()) for name, value in fields.items()]
    body = b"".join(
        f"--edge\r\nContent-Disposition: form-data; {head}\r\n\r\n".encode() + data + b"\r\n" for head, data in parts
    )
    return body + b"--edge--\r\n", {"Content-Type": "multipart/form-data; boundary=edge"}


def without_path(document):
    return {key: value for key, value in document["results"][0].items() if key != "path"}


def infer(server, model, tensor, binary=b"", **more):
    if binary:
        tensor = tensor | {"parameters": {"binary_data_size": len(binary)}}
    head = json.dumps({"inputs": [{"name": "image"} | tensor]} | more).encode()
    headers = {"Inference-Header-Content-Length": str(len(head))} if binary else {}
    return server.ask(f"/v2/models/{model}/infer", head + binary, headers)


def as_base64(image):
    return {"datatype": "BYTES", "shape": [1], "data": [base64.b64encode(image).decode()]}


def sent(server, path, body, length=None):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    connection.sendall(
        f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length or len(body)}\r\n\r\n".encode() + body
    )
    return connection


def status_on(connection):
    with connection, connection.makefile("rb") as stream:
        return int(stream.readline().split()[1])


class Routes(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        models = ",".join(f"{name}.pt" for name in ["a", "b", *TASKS])
        cls.server = cls.enterClassContext(Server(f"model={models}", "max_bytes=3000000", cwd=WORK))
        cls.expected = predicted("model=a.pt", "source=a.png", "conf=0.3", cwd=WORK)
        cls.found = cls.expected["results"][0]["detections"]
        assert cls.found

    def test_a_body_or_a_form_gives_the_commands_document(self):
        self.assertEqual(
            self.server.ask("/predict", *form(("image", "a.png", PHOTO), conf="0.3")).json(),
            self.expected | {"model": "a"},
        )
        self.assertEqual(
            without_path(self.server.ask("/models/a/predict?conf=0.3", PHOTO).json()), without_path(self.expected)
        )

    def test_keys_act_as_in_the_command(self):
        usual = without_path(self.server.ask("/models/b/predict?conf=0.01", PHOTO).json())
        for keys in ("max_det=2", "imgsz=96x128", "classes=class_1", "iou=0.1&agnostic_nms", "tiling=true&imgsz=96"):
            got = without_path(self.server.ask(f"/models/b/predict?conf=0.01&{keys}", PHOTO).json())
            self.assertEqual(
                got, without_path(predicted("model=b.pt", "source=a.png", "conf=0.01", *keys.split("&"), cwd=WORK))
            )
            self.assertNotEqual(got, usual)

    def test_other_tasks_give_the_commands_results_and_their_arrays(self):
        for name, (_, fields) in TASKS.items():
            keys = {"words": ["classes=cat,dog", "conf=0"], "person": ["boxes=5,5,60,90"]}.get(name, [])
            image = (WORK / f"{name}.png").read_bytes()
            got = self.server.ask(f"/models/{name}/predict?{'&'.join(keys)}", image).json()
            self.assertEqual(
                without_path(got),
                without_path(predicted(f"model={name}.pt", f"source={name}.png", *keys, cwd=WORK)),
                name,
            )
            outputs = infer(self.server, name, as_base64(image), parameters={"max_det": 2}).json()["outputs"]
            stated = self.server.ask(f"/v2/models/{name}").json()["outputs"]
            self.assertEqual(
                *([(one["name"], one["datatype"], len(one["shape"])) for one in side] for side in (outputs, stated))
            )
            self.assertLessEqual(set(fields), {one["name"] for one in outputs})

    def test_the_picture_is_the_one_that_the_command_saves(self):
        predicted("model=a.pt", "source=a.png", "conf=0.3", "output_path=saved.png", cwd=WORK)
        reply = self.server.ask("/predict?conf=0.3&format=png", PHOTO)
        self.assertEqual((reply.headers["Content-Type"], reply.body), ("image/png", (WORK / "saved.png").read_bytes()))

    def test_the_inference_protocol_takes_a_file_or_pixels_in_any_form(self):
        pixels = random.Random(1).randbytes(60 * 80 * 3)
        file = png(80, 60, [pixels[at : at + 240] for at in range(0, len(pixels), 240)])
        want = self.server.ask("/predict?conf=0.01", file).json()["results"][0]["detections"]
        self.assertTrue(want)
        for tensor, binary in [
            (as_base64(file), b""),
            ({"datatype": "BYTES", "shape": [1]}, struct.pack("<I", len(file)) + file),
            ({"datatype": "UINT8", "shape": [1, len(file)]}, file),
            ({"datatype": "UINT8", "shape": [1, 60, 80, 3]}, pixels),
            ({"datatype": "UINT8", "shape": [60, 80, 3], "data": list(pixels)}, b""),
        ]:
            answer = infer(self.server, "a", tensor, binary, id="7", parameters={"conf": 0.01}).json()
            outputs = {one["name"]: one["data"] for one in answer["outputs"]}
            self.assertEqual(answer["id"], "7")
            self.assertEqual([round(x, 1) for x in outputs["boxes"]], [x for one in want for x in one["bbox_xyxy"]])
            self.assertEqual(
                list(zip(outputs["classes"], outputs["labels"], strict=True)),
                [(one["class_id"], one["class"]) for one in want],
            )

    def test_binary_outputs_follow_their_json(self):
        outputs = [{"name": "scores", "parameters": {"binary_data": True}}]
        reply = infer(self.server, "a", as_base64(PHOTO), outputs=outputs, parameters={"conf": 0.3})
        scores = struct.iter_unpack("<f", reply.body[int(reply.headers["Inference-Header-Content-Length"]) :])
        self.assertEqual([round(score, 4) for (score,) in scores], [one["confidence"] for one in self.found])

    def test_deepstack(self):
        for path in ("/v1/vision/detection", "/v1/vision/custom/a"):
            answer = self.server.ask(path, *form(("image", "image", PHOTO), api_key="", min_confidence="0.3")).json()
            self.assertTrue(answer["success"])
            for got, want in zip(answer["predictions"], self.found, strict=True):
                self.assertEqual(got["label"], want["class"])
                for key, corner in zip(("x_min", "y_min", "x_max", "y_max"), want["bbox_xyxy"], strict=True):
                    self.assertAlmostEqual(got[key], corner, delta=0.55)
        self.assertNotIn("depth", self.server.ask("/v1/vision/custom/list", b"").json()["models"])
        self.assertFalse(self.server.ask("/v1/vision/custom/depth", PHOTO).json()["success"])

    def test_bad_requests_say_why(self):
        for path, request, status, word in [
            ("/predict", (b"",), 400, "no image"),
            ("/predict", (b"http://127.0.0.1:1/a.jpg is no image",), 400, "upload"),
            ("/predict", (PHOTO[:200],), 400, "upload"),
            ("/predict", (bytes(3000001),), 413, "max_bytes"),
            ("/predict", (png(9000, 9000, []),), 413, "50000000"),
            ("/predict", form(("a", "a.png", PHOTO), ("b", "b.png", PHOTO)), 400, "several"),
            ("/predict", (PHOTO, {"Content-Type": "multipart/form-data; boundary=x"}), 400, "form"),
            *(
                (f"/predict?{key}=a.png", (PHOTO,), 400, "Unknown key")
                for key in ("source", "model", "detector", "save")
            ),
            ("/predict?cnof=0.5", (PHOTO,), 400, "Did you mean 'conf'"),
            ("/predict?conf=2", (PHOTO,), 400, "from 0 to 1"),
            ("/predict?imgsz=4096", (PHOTO,), 400, "limit is 1280"),
            ("/predict?classes=~/x", (PHOTO,), 400, "'~/x'"),
            ("/predict?format=gif", (PHOTO,), 400, "webp"),
            ("/predict?tiling&imgsz=32", (LARGE,), 400, "tiles"),
            ("/models/words/predict?classes=" + "x," * 101, (PHOTO,), 400, "limit is 100"),
            ("/models/person/predict?boxes=" + "1,1,9,9," * 101, (PHOTO,), 400, "limit is 100"),
            ("/models/..%2Fa.pt/predict", (PHOTO,), 404, "no such route"),
            ("/models/c/predict", (PHOTO,), 404, "no model"),
            ("/predict", (), 405, "POST"),
            ("/" + "a" * 8000, (PHOTO,), 404, "no such route"),
            ("/v2/models/a/infer", (b"[" * 100000,), 400, "nested"),
            ("/v2/models/a/infer", (b"{}", {"Inference-Header-Content-Length": "3"}), 400, "Length"),
        ]:
            reply = self.server.ask(path, *request)
            self.assertEqual((reply.status, word in reply.body.decode()), (status, True), (path[:60], reply.body))

    def test_damaged_inference_requests_are_the_clients_fault(self):
        choose = random.Random(2).choice
        odd = [
            None,
            -1,
            0,
            3,
            2**63,
            1.5,
            "",
            "UINT8",
            "BYTES",
            [],
            [[]],
            [0],
            [2**40, 2**40, 3],
            [-1, -1, 3],
            {},
            True,
        ]
        for _ in range(300):
            tensor = {"name": "image", "datatype": "UINT8", "shape": [1, 1, 3], "data": [1, 2, 3]}
            request = {"inputs": [tensor], "parameters": {"imgsz": 32}, "outputs": [{"name": "boxes"}], "id": "1"}
            target = choose([tensor, tensor, request, request["parameters"], request["outputs"][0]])
            target[choose([*target, "parameters"])] = choose(odd)
            self.assertIn(
                self.server.ask("/v2/models/a/infer", json.dumps(request).encode()).status, (200, 400, 413), request
            )

    def test_the_description_has_the_keys_and_only_real_routes(self):
        paths = self.server.ask("/openapi.json").json()["paths"]
        self.assertIn("conf", [key["name"] for key in paths["/predict"]["post"]["parameters"]])
        for path, methods in paths.items():
            self.assertIn(
                self.server.ask(path.format(model="a"), b"" if "post" in methods else None).status, (200, 400), path
            )
        self.assertNotRegex(self.server.ask("/").body, rb"https?://|innerHTML")

    def test_other_sites_are_refused(self):
        own = f"127.0.0.1:{self.server.port}"
        for headers, status in [
            ({"Host": "localhost:1"}, 200),
            ({"Host": "[::1]:1"}, 200),
            ({"Origin": f"http://{own}"}, 200),
            ({"Host": "rebound.example"}, 403),
            ({"Host": "127.0.0.1.example"}, 403),
            ({"Origin": "http://page.example"}, 403),
            ({"Origin": "http://127.0.0.1:1"}, 403),
            ({"Origin": "null"}, 403),
        ]:
            self.assertEqual(self.server.ask("/models", None, headers).status, status, headers)


class Starting(unittest.TestCase):
    def test_mistakes_are_named(self):
        (WORK / "empty").write_text("\n")
        for keys, word in [
            (["model=a.pt", "host=0.0.0.0"], "allow_anonymous"),
            (["model=a.pt", "token_file=empty"], "one token"),
            (["model=a.pt,./a.pt"], "name 'a'"),
            (["model=a.pt,./none.pt"], "none.pt"),
            (["model=a.pt", "classes=unicorn"], "no class"),
        ]:
            self.assertRaisesRegex(RuntimeError, word, Server, *keys, cwd=WORK)
        with Server("model=a.pt", cwd=WORK) as first:
            self.assertRaisesRegex(RuntimeError, "in use", Server, "model=a.pt", f"port={first.port}", cwd=WORK)

    def test_a_token_guards_all_but_health_and_the_page(self):
        (WORK / "token").write_text("s3cret\r\n", encoding="utf-16")
        for keys, env in ((["token_file=token"], {}), ([], {"LIBREYOLO_TOKEN": "s3cret"})):
            with Server("model=a.pt", "allowed_hosts=cams.example", *keys, cwd=WORK, env=env) as server:
                for path, body in (
                    ("/predict", PHOTO),
                    ("/v1/vision/detection", PHOTO),
                    ("/metrics", None),
                    ("/v2", None),
                ):
                    for token, status in (("", 401), ("s3cres", 401), ("s3cret", 200)):
                        headers = {"Authorization": f"Bearer {token}", "Host": "cams.example:80"}
                        self.assertEqual(server.ask(path, body, headers).status, status, path)
                self.assertEqual(
                    server.ask("/v1/vision/detection", *form(("image", "a", PHOTO), api_key="s3cret")).status, 200
                )
                self.assertEqual([server.ask(path).status for path in ("/", "/v2/health/ready")], [200, 200])

    def test_its_keys_are_defaults_and_odd_names_stay_text(self):
        name = 'a "b" \\<c>\né'
        shutil.copyfile(WORK / "a.pt", WORK / f"{name}.pt")
        with Server(f"model={name}.pt", "max_det=1", "conf=0.01", cwd=WORK) as server:
            for query, count in (("", 1), ("?max_det=2", 2)):
                answer = server.ask(f"/models/{quote(name)}/predict{query}", PHOTO).json()
                self.assertEqual((answer["model"], len(answer["results"][0]["detections"])), (name, count))
            self.assertEqual(server.metric("libreyolo_requests_total", r'model="a \"b\" \\<c>\né"'), 2)


class Load(unittest.TestCase):
    def hold(self, server, running, waiting):
        """Occupies the first model, and returns the connections that do so."""
        held = [self.enterContext(sent(server, SLOW, LARGE)) for _ in range(running + waiting)]
        wait_until(
            lambda: (
                (server.metric("libreyolo_requests_running"), server.metric("libreyolo_requests_waiting"))
                == (running, waiting)
            )
        )
        return held

    def test_a_full_queue_refuses_and_starves_no_other_model_and_drops_who_left(self):
        with Server("model=a.pt,b.pt", "threads=1", "queue=2", cwd=WORK) as server:
            held = self.hold(server, 1, 2)
            reply = server.ask("/predict", PHOTO)
            self.assertEqual((reply.status, reply.headers["Retry-After"]), (503, "1"))
            self.assertEqual(server.ask("/models/b/predict", PHOTO).status, 200)
            for connection in held:
                connection.close()
            wait_until(lambda: server.metric("libreyolo_requests_total", 'code="499"') == 3)
            self.assertEqual(server.ask("/predict", PHOTO).status, 200)

    def test_slow_clients_starve_nobody_and_are_cut_off(self):
        # With no queue, a slow client whose headers are read during the real request would rightly be refused.
        with Server("model=b.pt", "threads=1", "queue=1", "timeout=2", cwd=WORK) as server:
            slow = [sent(server, "/predict", PHOTO[:10], len(PHOTO)) for _ in range(50)]
            self.assertEqual(server.ask("/predict", PHOTO).status, 200)
            with contextlib.suppress(OSError):
                for _ in range(15):  # Each byte is in time, but the whole is not.
                    slow[0].send(b"x")
                    time.sleep(0.15)
            self.assertEqual({status_on(connection) for connection in slow}, {408})

    def test_work_that_takes_too_long_is_ended(self):
        with Server("model=a.pt", "threads=1", "timeout=0.5", cwd=WORK) as server:
            self.assertIn("not done within 0.5 s", server.ask(SLOW, LARGE).json()["message"])

    def test_sigterm_finishes_what_was_accepted(self):
        with Server("model=a.pt", "threads=1", cwd=WORK) as server:
            half_sent = sent(server, "/predict", PHOTO[:10], len(PHOTO))
            whole = [sent(server, "/predict?imgsz=640", PHOTO) for _ in range(8)]
            server.process.send_signal(signal.SIGTERM)
            self.assertEqual({status_on(connection) for connection in whole}, {200})
            half_sent.sendall(PHOTO[10:])
            self.assertEqual(status_on(half_sent), 200)
            self.assertEqual(server.process.wait(30), 0)

    def test_clients_at_once_get_their_own_results(self):
        paths = [f"/models/{model}/predict?conf=0.01&imgsz={side}" for model in "ab" for side in (64, 96, 128)]
        with Server("model=a.pt,b.pt", cwd=WORK) as server, ThreadPoolExecutor(8) as pool:
            alone = [server.ask(path, PHOTO).body for path in paths]
            self.assertEqual(list(pool.map(lambda path: server.ask(path, PHOTO).body, paths * 10)), alone * 10)


if __name__ == "__main__":
    unittest.main()
