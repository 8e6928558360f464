"""The installed package's calls. outside_test.py runs this in a folder that has model.pt, image.png and weights/."""

import contextlib
import io
import json
import multiprocessing
import operator
import os
import pickle
import shutil
import sys
import threading
import unittest
from pathlib import Path
from unittest import mock

import numpy as np
from libreyolo_cpp import SAMPLE_IMAGE, Counter, LibreOpenVocab, LibreSAM, LibreYOLO, Network, Tracker
from PIL import Image


class Package(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.model = LibreYOLO("./model.pt")
        cls.result = cls.model("image.png")
        cls.pillow = Image.open("image.png").convert("RGB")
        Path("set/images").mkdir(parents=True)
        for name in ("1", "2", "写真 10"):
            shutil.copyfile("image.png", f"set/images/{name}.png")

    def test_training_runs_in_another_process_and_can_be_interrupted(self):
        Path("learn/labels").mkdir(parents=True)
        shutil.copytree("set/images", "learn/images")
        Path("learn/labels/1.txt").write_text("0 0.5 0.5 0.4 0.4\n")
        Path("learn/data.yaml").write_text("train: images\nval: images\nnames: [thing]\n")
        model, keys = LibreYOLO("./model.pt"), {"data": "learn/data.yaml", "imgsz": (64, 96), "threads": 1}
        with mock.patch.dict(os.environ, PATH=""), self.assertRaisesRegex(RuntimeError, "needs LibTorch"):
            model.train(**keys)
        with self.assertRaisesRegex(TypeError, "epochs"):
            model.train(epoch=1, **keys)

        with contextlib.redirect_stderr(io.StringIO()) as shown:
            result = model.train(epochs=2, **keys)
        self.assertIn("Epoch 2/2", shown.getvalue())
        self.assertEqual((model.names, len(result["epoch_losses"])), ({0: "thing"}, 2))
        self.assertTrue(os.path.samefile(model.model_path, result["best_checkpoint"]))

        class Interrupting(io.StringIO):
            def write(self, text):
                if text.startswith("Epoch 1/"):
                    raise KeyboardInterrupt

        with contextlib.redirect_stderr(Interrupting()), self.assertRaisesRegex(KeyboardInterrupt, "resume=true"):
            model.train(epochs=1000, **keys)

    def test_every_kind_of_image_gives_the_same_boxes(self):
        rgb, content = np.asarray(self.pillow), Path("image.png").read_bytes()
        bgr, turned, exif = rgb[..., ::-1], io.BytesIO(), Image.Exif()
        exif[0x112] = 6
        self.pillow.rotate(90, expand=True).save(turned, "png", exif=exif)
        self.assertGreater(len(self.result), 3)
        for source in (
            Path("image.png"),
            self.pillow,
            self.pillow.convert("RGBA"),
            Image.open(turned),
            bgr,
            bgr.transpose(2, 0, 1),
            bgr.astype(np.float32),
            bgr.astype(np.uint16) * 257,
            content,
            io.BytesIO(content),
        ):
            np.testing.assert_array_equal(self.model(source).boxes.data, self.result.boxes.data)
        np.testing.assert_array_equal(self.model(rgb, color_format="rgb").boxes.data, self.result.boxes.data)
        np.testing.assert_array_equal(self.result.orig_img, bgr)
        self.assertEqual([len(one) for one in self.model([bgr, "set/images"])], [len(self.result)] * 4)
        self.assertEqual(len(self.model(np.stack([bgr, bgr]))), 2)
        self.assertEqual(self.model(SAMPLE_IMAGE, tiling=True).path, SAMPLE_IMAGE)
        self.assertNotIn("torch", sys.modules)

    def test_a_batch_gives_each_image_its_own_boxes(self):
        images = [self.pillow, self.pillow.rotate(90, expand=True), self.pillow.rotate(180)]
        for alone, batched in zip(self.model(images), self.model(images, batch=2), strict=True):
            np.testing.assert_array_equal(alone.boxes.data, batched.boxes.data)

    def test_results(self):
        boxes = self.result.boxes
        x1, y1, x2, y2 = boxes[1].xyxy[0].tolist()
        np.testing.assert_allclose(
            boxes.xywhn[1], [(x1 + x2) / 440, (y1 + y2) / 300, (x2 - x1) / 220, (y2 - y1) / 150], 1e-5
        )
        self.assertEqual([int(box.cls.item()) for box in boxes], boxes.cls.int().cpu().tolist())
        self.assertEqual(len(boxes[boxes.conf > boxes.conf[2]]), 2)
        self.assertEqual(json.loads(self.result.to_json())[0]["name"], self.model.names[int(boxes.cls[0])])
        self.assertTrue((self.result.plot() != self.result.orig_img).any())
        self.assertEqual(self.model("image.png", conf=1).boxes.xyxy.shape, (0, 4))
        self.assertEqual(pickle.loads(pickle.dumps(self.result)).summary(), self.result.summary())

    def test_saving_replaces_neither_a_source_nor_another_result(self):
        paths = [
            one.saved_path
            for one in self.model(["image.png", self.pillow], save=True, output_path=".", output_file_format="png")
        ]
        self.assertEqual(paths, ["image_2.png", "image_3.png"])
        Path("folder/out").mkdir(parents=True)
        for name in ("folder/a.png", "folder/out/a.png"):
            self.pillow.save(name)
        saved = self.model("folder", save=True, output_path="folder/out", output_file_format="png")
        self.assertEqual(saved[0].saved_path, "folder/out/a_2.png")

    def test_bad_input_raises(self):
        for error, call in [
            (FileNotFoundError, lambda: LibreYOLO("./absent.pt")),
            (FileNotFoundError, lambda: self.model("absent.jpg")),
            (ValueError, lambda: LibreYOLO("./image.png")),
            (ValueError, lambda: self.model(b"no image")),
            (ValueError, lambda: self.model(np.zeros((0, 5, 3), np.uint8))),
            (ValueError, lambda: self.model(np.zeros((9, 9, 7)))),
            (ValueError, lambda: self.model("image.png", conf=2)),
            (ValueError, lambda: self.model("image.png", device="cuda")),
            (TypeError, lambda: self.model(None)),
            (TypeError, lambda: self.model("image.png", no_such_option=1)),
            (TypeError, lambda: self.model("image.png", tile="large")),
        ]:
            self.assertRaises(error, call)

    def test_other_threads_run_meanwhile(self):
        image, counted = np.zeros((64, 64, 3), np.uint8), 0
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(100)  # The worker then gives way only where it releases the lock.
        options = sys.modules["libreyolo_cpp.model"].options_of(0.25, 0.45, 1280)
        worker = threading.Thread(target=self.model._model.predict, args=([(image, False)], options, None))
        worker.start()
        counted += worker.is_alive()
        worker.join()
        self.assertEqual(counted, 1)

    def test_a_model_travels_as_its_path(self):
        self.assertLess(len(pickle.dumps(self.model)), 500)
        for method in ("spawn", "fork"):
            with multiprocessing.get_context(method).Pool(1) as pool:
                there = pool.apply(operator.methodcaller("predict", "image.png"), [self.model])
            self.assertEqual(there.summary(), self.result.summary())

    def test_classes_travel_with_the_model(self):
        model = LibreOpenVocab("owlv2").set_classes(["猫", "hard hat"])
        found = model("image.png", conf=0, max_det=3).summary()
        self.assertEqual([one["name"] in ("猫", "hard hat") for one in found], [True] * 3)
        self.assertEqual(pickle.loads(pickle.dumps(model))("image.png", conf=0, max_det=3).summary(), found)
        self.assertRaisesRegex(ValueError, "is empty", model.set_classes, ["cat", " "])

    def test_embeddings(self):
        model = LibreYOLO("LibreSigLIP2b16-cls.pt", task="embed")
        image, texts = model("image.png").embeddings, model.embed_text(["cat", "hat"])
        np.testing.assert_allclose(np.linalg.norm([*image.data, *texts], axis=1), 1, 1e-5)
        np.testing.assert_allclose(image.similarity(texts), image.data @ texts.T, atol=1e-6)

    def test_prompts_on_an_image_that_is_set(self):
        model, prompt = LibreSAM("mobilesam"), {"points": [[50, 60], [120, 90]], "labels": [1, 0]}
        masks = model("image.png", **prompt).masks.data
        self.assertEqual(masks.shape[1:], (150, 220))
        corners = model("image.png", **prompt).masks.xy[0].astype(int)
        self.assertTrue(len(corners) > 3 and masks[0, corners[:, 1], corners[:, 0]].all())
        np.testing.assert_array_equal(model.set_image("image.png").predict(**prompt).masks.data, masks)
        self.assertRaisesRegex(ValueError, "outside the image", model.predict, points=[500, 1])

    def test_track_and_video(self):
        tracks = list(self.model.track("set/images"))
        self.assertEqual(tracks[2].boxes.id.tolist(), tracks[0].boxes.id.tolist())
        self.assertEqual(tracks[0].boxes.data.shape[1], 7)
        writer = sys.modules["libreyolo_cpp._native"].VideoWriter.create("in.mp4", (150, 220), 10, False)
        for i in range(5):
            writer.add(np.asarray(self.pillow), i / 10)
        writer.finish()
        self.assertEqual(
            [one.frame_idx for one in self.model.track("in.mp4", save=True, output_path="out.mp4")], [0, 1, 2, 3, 4]
        )
        self.assertEqual(len(self.model("out.mp4")), 5)
        self.assertEqual(next(self.model("out.mp4", stream=True)).frame_idx, 0)
        shutil.copyfile("in.mp4", "other.mp4")
        both = list(self.model.track(["in.mp4", "other.mp4"], batch=3, tracker="botsort"))
        self.assertEqual([(one.stream, one.time) for one in both[4:6]], [("in", 0.4), ("other", 0)])
        self.assertEqual(both[5].boxes.id.tolist(), both[0].boxes.id.tolist())

    def test_tracking_frame_by_frame(self):
        frame = np.asarray(self.pillow)[..., ::-1]
        first = self.model.track(frame)[0]
        again = self.model.track(frame, persist=True)
        self.assertIs(again[0], next(again))
        self.assertEqual((again[-1].boxes.id.tolist(), list(again)), (first.boxes.id.tolist(), []))
        self.assertEqual({track.age for track in again[0].tracks.visible}, {1})
        self.assertEqual({track.age for track in self.model.track(frame)[0].tracks.visible}, {0})
        self.assertEqual(again[0].summary()[0]["track_class"], first.summary()[0]["name"])
        self.assertRaisesRegex(TypeError, "no setting 'min_hit'", self.model.track, frame, min_hit=1)
        self.assertRaisesRegex(ValueError, "no tracker", self.model.track, frame, tracker="sort")

    def test_batch_is_obeyed(self):
        for call in (self.model.track, lambda frames, batch: self.model(frames, batch=batch, stream=True)):
            frames = iter([self.pillow] * 5)
            next(call(frames, batch=3))
            self.assertEqual(len(list(frames)), 2)

    def test_a_tracker_and_a_counter_of_ones_own(self):
        tracker, counter = (
            Tracker("ocsort", fps=10, min_hits=0),
            Counter({"door": [0, 0.5, 1, 0.5]}, {"all": [(0, 0), (1, 0), (1, 1), (0, 1)]}),
        )
        events = []
        for i in range(11):
            events += counter.update(
                tracker.update_boxes([[50, 40 + 9 * i, 90, 80 + 9 * i, 0.9, 3]], time=i / 10), (200, 200)
            )
        self.assertEqual(
            [(one.event, one.region, one.class_id) for one in events], [("enter", "all", 3), ("forward", "door", 3)]
        )
        self.assertEqual(counter.counts(3)["door"], {"forward": 1, "backward": 0})
        self.assertAlmostEqual(counter.counts()["all"]["max_dwell"], 1)
        self.assertEqual([track.sightings for track in tracker.end_all().ended], [11])
        self.assertRaisesRegex(ValueError, "A line has two", Counter, {"door": [0, 0, 1, 1, 2, 0]})

    def test_keypoints_follow_their_tracks(self):
        pose = LibreYOLO("weights/LibreHRNetw32-pose.pt")(
            "image.png", person_boxes=[[5, 5, 60, 90], [70, 5, 99, 90]], conf=0
        )
        pose.boxes.conf[:] = 0.01, 0.9
        tracked = Tracker().update(pose)
        np.testing.assert_array_equal(tracked.keypoints.data, pose.keypoints.data[1:])
        self.assertEqual(tracked.plot().shape, pose.plot().shape)

    def test_nv12_and_i420(self):
        grey = np.asarray(self.pillow)[:120, :160, 0] // 2 + 40
        planes = np.vstack([grey, np.full((60, 160), 128, np.uint8)])
        want = self.model(np.rint((grey - 16) * (255 / 219)).astype(np.uint8), conf=0.01).boxes.data
        for name in ("nv12", "i420"):
            np.testing.assert_array_equal(self.model(planes, color_format=name, conf=0.01).boxes.data, want)
        self.assertRaisesRegex(ValueError, "3 / 2", self.model, planes[1:], color_format="nv12")

    def test_an_onnx_file_runs_on_arrays(self):
        path = self.model.export("onnx", output_path="arrays.onnx")
        network = Network(path)
        images = np.random.default_rng(0).random((1, *network.inputs[0].shape[:0:-1]), "f4").transpose(0, 3, 2, 1) * 255
        want = Network(path, backend="onnxruntime")(images)
        for name, got in network(images).items():
            np.testing.assert_allclose(got, want[name], atol=1e-4 * np.abs(want[name]).max())
        self.assertEqual(network.backend, "cpu")
        self.assertRaisesRegex(ValueError, "float64", network, images.astype(float))

    def test_val_quantize_and_export(self):
        boxes = self.model("image.png", conf=0.001, iou=0.6, max_det=5).boxes
        labels = "".join(
            f"{int(label)} {' '.join(map(str, box))}\n"
            for label, box in zip(boxes.cls, boxes.xywhn.tolist(), strict=True)
        )
        Path("set/labels").mkdir()
        for image in Path("set/images").iterdir():
            Path("set/labels", image.stem + ".txt").write_text(labels)
        Path("set/data.yaml").write_text("val: images\nnc: 5\n")
        self.assertGreater(self.model.val("set/data.yaml")["metrics/mAP50-95"], 0.99)
        np.testing.assert_allclose(
            LibreYOLO(self.model.export("onnx"))("image.png").boxes.conf[:3], self.result.boxes.conf[:3], atol=1e-3
        )
        model = LibreYOLO("./model.pt").quantize("int8", "set/images", keep_high_precision=["head"])
        self.assertRaises(pickle.PicklingError, pickle.dumps, model)
        self.assertLess(Path(model.export("pt")).stat().st_size, Path("model.pt").stat().st_size / 2)


if __name__ == "__main__":
    unittest.main()
