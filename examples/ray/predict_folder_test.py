"""The example on a local cluster of two workers. outside_test.py runs it beside model.pt and image.png."""

import json
import os
import signal
import sys
import unittest
from pathlib import Path

os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # Keeps to loopback.

import predict_folder
import ray
from libreyolo_cpp import LibreYOLO
from PIL import Image

COUNT = 40


class Mortal(predict_folder.Detector):
    def __call__(self, row):
        halfway = Path(row["item"])
        if halfway.stem == str(COUNT // 2) and not halfway.with_name("killed").exists():
            halfway.with_name("killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().__call__(row)


class Cluster(unittest.TestCase):
    def test_equals_one_process_even_if_a_worker_is_killed(self):
        folder, model = Path("many").resolve(), LibreYOLO("./model.pt")
        folder.mkdir()
        for i in range(COUNT):
            Image.open("image.png").rotate(i).save(folder / f"{i}.png")
        want = {str(path): model(path).summary() for path in folder.iterdir()}
        (folder / "bad.png").write_text("no image")
        ray.init(num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1")
        for module in (predict_folder, sys.modules[__name__]):
            ray.cloudpickle.register_pickle_by_value(module)
        for detector in (predict_folder.Detector, Mortal):
            predict_folder.Detector = detector
            rows = [json.loads(line) for line in predict_folder.predict_folder("./model.pt", "many", 2)]
            self.assertEqual(len(rows), COUNT + 1)
            self.assertEqual({row["path"]: row["detections"] for row in rows if "error" not in row}, want)
        self.assertTrue((folder / "killed").exists())


if __name__ == "__main__":
    unittest.main()
