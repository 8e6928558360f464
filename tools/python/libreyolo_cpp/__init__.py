"""Python LibreYOLO's calls on the C++ engine: `LibreYOLO(name)(image).boxes.xyxy`. Needs no torch."""

from pathlib import Path

from ._native import VERSION as __version__
from .model import LibreYOLO
from .network import Network
from .results import Boxes, Results
from .tracking import Counter, Tracker

LibreOpenVocab = LibreSAM = LibreYOLO
SAMPLE_IMAGE = str(Path(__file__).with_name("sample.jpg"))

__all__ = [
    "SAMPLE_IMAGE",
    "Boxes",
    "Counter",
    "LibreOpenVocab",
    "LibreSAM",
    "LibreYOLO",
    "Network",
    "Results",
    "Tracker",
    "__version__",
]
