"""Any ONNX file, with NumPy arrays in and out."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native


class TensorInfo(NamedTuple):
    name: str
    dtype: str
    shape: list[int]  # A free axis is -1.


class Network:
    """`Network("model.onnx")(array)` gives the outputs by name. Threads may share it."""

    def __init__(self, path: str | Path, *, threads: int = 0, half: bool = False, backend: str = "cpu") -> None:
        self._network = _native.Network.load(path, threads, half, backend)
        self.inputs = [TensorInfo(*port) for port in self._network.inputs()]
        self.outputs = [TensorInfo(*port) for port in self._network.outputs()]

    @property
    def backend(self) -> str:
        """It is "onnxruntime" if that was asked for or had to stand in, and otherwise "cpu"."""
        return self._network.backend()

    def __call__(self, *inputs: ArrayLike) -> dict[str, NDArray[Any]]:
        """Takes an array of the declared type for each input, in the file's order."""
        arrays = [np.asarray(one, order="C") for one in inputs]
        arrays = [array.astype(array.dtype.newbyteorder("="), copy=False) for array in arrays]
        results = self._network.run([(one.dtype.name, one.shape, one.reshape(-1).view(np.uint8)) for one in arrays])
        return {
            port.name: data.view(dtype).reshape(shape)
            for port, (dtype, shape, data) in zip(self.outputs, results, strict=True)
        }
