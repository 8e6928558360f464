"""Several live sources, and counting, through the command. It runs Bazel, so it is no Bazel test.

LIBREYOLO_TEST_SLOW=1 adds ten minutes with RTSP cameras, for which it fetches mediamtx and FFmpeg's program.
"""

import csv
import hashlib
import http.server
import itertools
import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from pathlib import Path
from urllib.request import parse_http_list, parse_keqv_list

from harness import COMMAND, ROOT, Run, free_port, megabytes_of, predicted, wait_until, write_seeded

SHARED = os.environ.get("LIBREYOLO_SHARED")
with_shared = unittest.skipUnless(SHARED, "LIBREYOLO_SHARED is not set")
WORK = Path()
MODEL = ["model=a.pt", "imgsz=96", "max_det=5"]
# From above, DEIMv2-femto takes the cars of the sample video for phones, and the empty road for a cake.
CARS = ["classes=car,cell phone", "max_area=0.25", "agnostic_nms"]
PASSWORD = "s3cret@,x"


def setUpModule():
    global WORK
    WORK = Path(tempfile.mkdtemp())
    unittest.addModuleCleanup(shutil.rmtree, WORK)
    write_seeded(WORK, a="yolo9_t", mask="dfine_segment_n", turned="yolonas_obb_s", kind="resnet_classify_18")
    predicted("model=a.pt", "source=a.png", "conf=1", "output_path=small.jpg", cwd=WORK)
    predicted("model=a.pt", "conf=1", "output_path=large.jpg", cwd=WORK)


def command(*words, code=0):
    done = subprocess.run([COMMAND, *words, "--json"], cwd=WORK, capture_output=True, text=True)
    assert done.returncode == code, done.stdout[-2000:] + done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def rows_of(path):
    with open(WORK / path, newline="") as file:
        return list(csv.DictReader(file))


def frame_count(video):
    return len(command("predict", *MODEL, f"source={video}")["results"])


class Camera(http.server.ThreadingHTTPServer):
    """Sends MJPEG. `state` is "on", "stalled" or "off"."""

    def __init__(self, fps, guarded=False):
        super().__init__(("127.0.0.1", 0), CameraHandler)
        self.fps, self.guarded, self.state, self.streams, self.heard = fps, guarded, "on", 0, []
        self.picture = (WORK / "small.jpg").read_bytes()
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def url(self, name):
        return f"http://{f'me:{PASSWORD}@' * self.guarded}127.0.0.1:{self.server_port}/{name}"

    def __exit__(self, *_):
        self.state = "off"
        self.shutdown()
        self.server_close()


class CameraHandler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def is_allowed(self):
        scheme, _, fields = self.headers.get("Authorization", "").partition(" ")
        self.server.heard.append(scheme)
        if scheme != "Digest":
            return False
        given = parse_keqv_list(parse_http_list(fields))

        def md5(*parts):
            return hashlib.md5(":".join(parts).encode()).hexdigest()

        return given["response"] == md5(
            md5("me", "cam", PASSWORD), "n", given["nc"], given["cnonce"], "auth", md5("GET", self.path)
        )

    def do_GET(self):
        camera = self.server
        if camera.state == "off" or (camera.guarded and not self.is_allowed()):
            self.send_response(503 if camera.state == "off" else 401)
            self.send_header("WWW-Authenticate", 'Digest realm="cam", nonce="n", qop="auth"')
            self.send_header("Content-Length", "0")
            return self.end_headers()
        camera.streams += 1
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        try:
            while camera.state != "off":
                if camera.state == "on":
                    head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(camera.picture)}\r\n\r\n"
                    self.wfile.write(head.encode() + camera.picture + b"\r\n")
                time.sleep(1 / camera.fps)
        except OSError:
            pass


class Streams(unittest.TestCase):
    def start(self, *words):
        return self.enterContext(Run(*words, cwd=WORK))

    def await_more(self, run, stream, count=5):
        wanted = len(run.frames(stream)) + count
        wait_until(lambda: len(run.frames(stream)) >= wanted)

    def test_each_camera_is_opened_once_and_has_its_name_its_time_and_its_tracker(self):
        one, two = self.enterContext(Camera(5, guarded=True)), self.enterContext(Camera(50))
        began = time.time()
        run = self.start(
            "track", *MODEL, f"source={one.url('one')},{two.url('two.jpg?pwd=s3cret')}", "save_csv", "output_path=both"
        )
        self.await_more(run, "one", 8)
        self.assertEqual(run.stop(), 0)
        self.assertEqual((one.streams, two.streams, "Basic" in one.heard), (1, 1, False))
        for name in ("one", "two"):
            first, *_, last = run.frames(name)
            self.assertAlmostEqual(last["time"] - first["time"], last["timestamp"] - first["timestamp"], delta=0.2)
            self.assertTrue(began < first["timestamp"] < last["timestamp"] < time.time())
            self.assertEqual(last["results"][0]["predictions"][0]["track_id"], 1)
        self.assertGreater(run.frames("one")[7]["time"], 1)
        self.assertEqual([stream["stream"] for stream in run.lines[-1]["streams"]], ["one", "two"])
        self.assertNotIn(
            "s3cret",
            json.dumps(run.lines)
            + run.log
            + "".join(f"{file}{file.read_text()}" for file in (WORK / "both").iterdir()),
        )

    def test_a_camera_that_is_late_dies_stalls_or_changes_leaves_the_others_alone(self):
        steady, moody = self.enterContext(Camera(20)), self.enterContext(Camera(20))
        moody.state = "off"
        (WORK / "cams.txt").write_text(f"# The yard\r\n{moody.url('moody')}\r\n{steady.url('steady')}\r\n")
        run = self.start("track", *MODEL, "source=cams.txt", "save", "output_path=moods")
        for trouble in ("off", "off", "stalled"):
            moody.state = trouble
            self.await_more(run, "steady")
            moody.state = "on"
            self.await_more(run, "moody")
        moody.picture = (WORK / "large.jpg").read_bytes()
        wait_until(
            lambda: (
                run.frames("moody")[-1]["results"][0]["original_shape"]
                != run.frames("moody")[0]["results"][0]["original_shape"]
            )
        )
        self.assertEqual(run.stop(), 0)
        self.assertEqual([stream["reconnections"] for stream in run.lines[-1]["streams"]], [1, 0])
        times = [frame["time"] for frame in run.frames("moody")]
        self.assertEqual(times, sorted(set(times)))
        self.assertEqual(
            sorted(file.name for file in (WORK / "moods").glob("*.mp4")), ["moody-0002.mp4", "moody.mp4", "steady.mp4"]
        )

    def test_too_many_frames_are_dropped_evenly_and_counted(self):
        cameras = [self.enterContext(Camera(fps)) for fps in (100, 200, 400)]
        run = self.start(
            "predict",
            "model=a.pt",
            "imgsz=960",
            "max_det=1",
            "threads=1",
            "source=" + ",".join(camera.url(camera.fps) for camera in cameras),
        )
        self.await_more(run, "100", 15)
        run.stop()
        streams = run.lines[-1]["streams"]
        self.assertLessEqual(max(one["frames"] for one in streams) - min(one["frames"] for one in streams), 3)
        for one in streams:
            self.assertGreater(one["dropped"], 0)
            self.assertEqual(one["frames"] + one["dropped"], run.frames(one["stream"])[-1]["frame_index"] + 1)

    def test_tables_and_video_can_be_read_during_the_run_and_after_a_kill(self):
        camera = self.enterContext(Camera(20))
        keys = ["save", "save_csv", "zone=0,0,1,0,1,1,0,1", "segment_seconds=1", "output_path=killed"]
        run = self.start("track", *MODEL, f"source={camera.url('yard')}", *keys)
        wait_until((WORK / "killed/yard-0003.mp4").exists)
        self.assertEqual(rows_of("killed/predictions.csv")[0]["stream"], "yard")
        self.assertEqual(rows_of("killed/events.csv")[0]["event"], "enter")
        self.assertIn("enter", [line.get("event") for line in run.lines])
        run.stop(signal.SIGKILL)
        for name in ("yard", "yard-0002", "yard-0003"):
            self.assertGreater(frame_count(f"killed/{name}.mp4"), 1)

    def test_saved_video_stays_within_its_limit(self):
        camera = self.enterContext(Camera(100))
        pictures = itertools.cycle((WORK / name).read_bytes() for name in ("large.jpg", "small.jpg"))
        run = self.start(
            "predict", *MODEL, f"source={camera.url('yard')}", "save", "max_video_mb=1", "output_path=limited"
        )
        wait_until(lambda: run.frames("yard"))
        while not list((WORK / "limited").glob("yard-*.mp4")) or (WORK / "limited/yard.mp4").exists():
            camera.picture = next(pictures)  # Each change of size starts a segment.
            self.await_more(run, "yard", 2)
        run.stop()
        self.assertTrue(300_000 < sum(file.stat().st_size for file in (WORK / "limited").iterdir()) <= 1_000_000)
        self.assertIn("max_video_mb", run.log)


class Counting(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        (WORK / "still").mkdir()
        for i in range(4):
            shutil.copyfile(WORK / "a.png", WORK / f"still/{i}.png")
        command("track", *MODEL, "source=still", "conf=1", "output_path=still.mp4")

    def test_a_file_names_cameras_with_their_own_regions(self):
        (WORK / "site.yaml").write_text(
            "lines: {gate: [0, 0.5, 1, 0.5]}\ncameras:\n"
            "  =north: {source: still.mp4, zones: {all: [0, 0, 1, 0, 1, 1, 0, 1]}}\n"
            "  south: {source: still.mp4}\n"
        )
        answer = command("track", *MODEL, "cameras=site.yaml", "save_best_crop", "output_path=site")
        self.assertEqual(
            [(one["stream"], list(one["counts"])) for one in answer["streams"]],
            [("=north", ["all", "gate"]), ("south", ["gate"])],
        )
        tracks = [row for row in rows_of("site/tracks.csv") if row["stream"] == "'=north"]
        self.assertEqual(answer["counts"]["all"]["entered"], len(tracks))
        self.assertEqual(sum(one["entered"] for one in answer["counts_by_class"]["all"].values()), len(tracks))
        self.assertEqual((tracks[0]["frames"], json.loads(tracks[0]["regions"])), ("4", {"all": {"dwell": 0.1}}))
        self.assertTrue((WORK / "site" / tracks[0]["crop"]).is_file())
        self.assertIn("'still'", command("track", *MODEL, "cameras=site.yaml", "source=still", code=2)["suggestion"])

    def test_mistakes_are_named(self):
        for key, word in [
            ("line=1,2,3", "x1,y1,x2,y2"),
            ("zone=0,0,1,1,2,2", "no area"),
            ("tracker=sort", "ocsort"),
            ("blur=face", "no class"),
            ("model=kind.pt", "needs boxes"),
        ]:
            self.assertIn(word, command("track", "model=a.pt", "source=still", key, code=2)["message"])

    def test_masks_and_rotated_boxes_stay_with_their_tracks(self):
        for model, tracker in (("mask", "botsort"), ("turned", "ocsort")):
            keys = [f"model={model}.pt", f"source={model}.png", "conf=0.001"]
            found = command("predict", *keys)["results"][0]["detections"]
            scores = sorted({one["confidence"] for one in found})
            least = (scores[-1] + scores[-2]) / 2
            tracked = command(
                "track", *keys, f"tracker={tracker}", "track_conf=0", f"new_track_thresh={least}", f"det_thresh={least}"
            )
            got = [{key: one[key] for key in found[0]} for one in tracked["results"][0]["detections"]]
            self.assertEqual(got, [one for one in found if one["confidence"] > least])

    def test_each_key_of_pictures_and_sizes_acts(self):
        def run(*keys):
            found = command("predict", "model=a.pt", "source=a.png", "max_det=30", "output_path=picture.png", *keys)[
                "results"
            ][0]["detections"]
            return found, (WORK / "picture.png").read_bytes()

        found, usual = run()
        name = found[0]["class"]
        pictures = [run(key)[1] for key in ("line_width=5", "show_labels=false", "show_conf=false", f"blur={name}")]
        self.assertEqual(len({usual, *pictures}), 5)
        other = f"classes={(found[0]['class_id'] + 1) % 5}"
        (plain, before), (same, after) = run(other, "max_det=300"), run(other, f"blur={name}", "max_det=300")
        self.assertEqual((same[:1], after == before), (plain[:1], False))
        areas = sorted((x2 - x1) * (y2 - y1) for x1, y1, x2, y2 in (one["bbox_xyxy"] for one in found))
        middle = (areas[0] + areas[-1]) / 2
        self.assertEqual(len(run(f"max_area={middle}")[0]), sum(area < middle for area in areas))
        self.assertEqual(len(run(f"min_area={middle}")[0]), sum(area > middle for area in areas))

    @with_shared
    def test_the_four_cars(self):
        keys = [
            f"model={SHARED}/data/weights/LibreDEIMv2femto.pt",
            f"source={SHARED}/data/video/car-detection.mp4",
            *CARS,
        ]
        for tracker in ("bytetrack", "botsort", "ocsort"):
            self.assertEqual(
                command("track", *keys, "line=0,216,768,216", f"tracker={tracker}")["counts"],
                {"line": {"forward": 2, "backward": 2}},
                tracker,
            )


@with_shared
@unittest.skipUnless(os.environ.get("LIBREYOLO_TEST_SLOW"), "LIBREYOLO_TEST_SLOW is not set")
class Rtsp(unittest.TestCase):
    def spawn(self, lock, program, *words):
        prefix = subprocess.check_output(
            [sys.executable, ROOT / "third_party/conda/install.py", ROOT / f"third_party/conda/{lock}.lock"], text=True
        )
        process = self.enterContext(
            subprocess.Popen([Path(prefix.strip(), "bin", program), *words], cwd=WORK, stdout=subprocess.DEVNULL)
        )
        self.addCleanup(process.kill)
        return process

    def test_four_cameras_for_ten_minutes(self):
        address = f"127.0.0.1:{free_port()}"
        others = "".join(f"{protocol}: no\n" for protocol in ("rtmp", "hls", "webrtc", "srt"))
        (WORK / "mediamtx.yml").write_text(
            f"rtspAddress: {address}\nrtspTransports: [tcp]\n{others}paths: {{all_others: }}\n"
        )
        self.spawn("mediamtx", "mediamtx", "mediamtx.yml")
        time.sleep(2)
        names = ["steady", "calm", "killed", "stalled"]

        def publish(name):
            video = ["-re", "-stream_loop", "-1", "-i", f"{SHARED}/data/video/car-detection.mp4", "-an", "-c", "copy"]
            return self.spawn(
                "ffmpeg",
                "ffmpeg",
                "-v",
                "quiet",
                "-nostdin",
                *video,
                "-rtsp_transport",
                "tcp",
                "-f",
                "rtsp",
                f"rtsp://{address}/{name}",
            )

        publishers = {name: publish(name) for name in names}
        time.sleep(2)
        (WORK / "rtsp.txt").write_text("".join(f"rtsp://{address}/{name}\n" for name in names))
        keys = [f"model={SHARED}/data/weights/LibreDEIMv2femto.pt", *CARS, "line=0,216,768,216"]
        run = self.enterContext(
            Run(
                "track",
                "source=rtsp.txt",
                *keys,
                "save",
                "save_csv",
                "segment_seconds=60",
                "max_video_mb=40",
                "output_path=rtsp",
                cwd=WORK,
            )
        )
        megabytes = []
        for minute in range(10):
            time.sleep(60)
            megabytes.append(round(megabytes_of(run.process.pid)))
            if minute == 2:
                publishers["killed"].kill()
            elif minute == 3:
                publish("killed")
            elif minute == 5:
                publishers["stalled"].send_signal(signal.SIGSTOP)
            elif minute == 6:
                publishers["stalled"].kill()
                publish("stalled")
        self.assertEqual(run.stop(), 0)
        streams = {one["stream"]: one for one in run.lines[-1]["streams"]}
        summary = [
            (name, one["frames"], one["dropped"], one["reconnections"], one["counts"]) for name, one in streams.items()
        ]
        print(f"\nMB: {megabytes}\n{summary}\n{run.log}")
        self.assertLess(max(megabytes[5:]), 1.1 * max(megabytes[:3]))
        self.assertEqual([streams[name]["reconnections"] for name in names], [0, 0, 1, 1])
        self.assertLessEqual(sum(file.stat().st_size for file in (WORK / "rtsp").glob("*.mp4")), 40e6)
        for name in names:
            frames = run.frames(name)
            self.assertGreater(frames[-1]["timestamp"], time.time() - 20)
            if not streams[name]["reconnections"]:
                delays = [frame["timestamp"] - frame["time"] for frame in frames]
                self.assertLess(statistics.median(delays[-500:]) - statistics.median(delays[:500]), 1.5)
                self.assertLess(max(b["timestamp"] - a["timestamp"] for a, b in itertools.pairwise(frames)), 5)


if __name__ == "__main__":
    unittest.main()
