"""Prints pycocotools' twelve statistics, then the seconds that it took to score.

usage: peer_score.py TRUTH.json PREDICTIONS.json
"""

import contextlib
import io
import sys
import time

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


def main(truth_path: str, predictions_path: str) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(truth_path)
        scorer = COCOeval(truth, truth.loadRes(predictions_path), "bbox")
        start = time.perf_counter()
        scorer.evaluate()
        scorer.accumulate()
        scorer.summarize()
    print(*scorer.stats.tolist(), time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
