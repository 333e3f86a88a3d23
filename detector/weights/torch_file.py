"""Reads the tensors of a PyTorch file without PyTorch. Its pickle may name nothing but containers and tensors."""

import pickle
import struct
import zipfile
from argparse import Namespace
from collections import Counter, OrderedDict
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import jax.numpy as jnp
import numpy as np

from detector.errors import WeightsError

_ELEMENTS: dict[str, Any] = {
    "FloatStorage": np.float32,
    "DoubleStorage": np.float64,
    "HalfStorage": np.float16,
    "BFloat16Storage": jnp.bfloat16,
    "LongStorage": np.int64,
    "IntStorage": np.int32,
    "ByteStorage": np.uint8,
    "BoolStorage": np.bool_,
}
# A checkpoint of torchvision's training script also holds its schedule's milestones and its arguments.
_CONTAINERS = {
    ("collections", "OrderedDict"): OrderedDict,
    ("collections", "Counter"): Counter,
    ("argparse", "Namespace"): Namespace,
}
_WRAPPERS = ("model", "state_dict", "model_state_dict")


@dataclass(frozen=True)
class _View:
    storage: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def read(self, elements: np.ndarray) -> np.ndarray:
        size = elements.itemsize
        # This constructor refuses a view that reaches outside the buffer.
        strides = [stride * size for stride in self.strides]
        return np.ndarray(self.shape, elements.dtype, elements.view(np.uint8), self.offset * size, strides)


class _TensorsOnly(pickle.Unpickler):
    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__(stream)
        self.storages: dict[str, np.dtype] = {}

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) in _CONTAINERS:
            return _CONTAINERS[module, name]
        if module == "torch._utils" and name in ("_rebuild_tensor", "_rebuild_tensor_v2"):
            return lambda *fields: _View(*fields[:4])
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda tensor, *_: tensor
        if module == "torch" and name in _ELEMENTS:
            return name
        raise pickle.UnpicklingError(
            f"it holds a {module}.{name}, and only tensors are read. Save model.state_dict() alone"
        )

    def persistent_load(self, identity: Any) -> str:
        _, kind, key, *_ = identity
        self.storages[key] = np.dtype(_ELEMENTS[kind])
        return key


def read_torch_file(path: Path) -> dict[str, np.ndarray]:
    """A state dict, alone or within a training checkpoint."""
    try:
        saved, storages = _read_archive(path) if zipfile.is_zipfile(path) else _read_stream(path)
        saved = next((saved[key] for key in _WRAPPERS if key in saved), saved)
        if others := [name for name, value in saved.items() if not isinstance(value, _View)]:
            raise ValueError(f"its entry {others[0]!r} is not a tensor")
        return {name: view.read(storages[view.storage]) for name, view in saved.items()}
    except Exception as error:  # A broken pickle can raise nearly anything.
        raise WeightsError(f"{path} is not a readable PyTorch state dict: {error}.") from None


def _read_archive(path: Path) -> tuple[Any, dict[str, np.ndarray]]:
    with zipfile.ZipFile(path) as archive:
        root = archive.namelist()[0].partition("/")[0]
        with archive.open(f"{root}/data.pkl") as stream:
            reader = _TensorsOnly(stream)
            saved = reader.load()
        return saved, {k: np.frombuffer(archive.read(f"{root}/data/{k}"), t) for k, t in reader.storages.items()}


def _read_stream(path: Path) -> tuple[Any, dict[str, np.ndarray]]:
    """The format before PyTorch 1.6: three header pickles, the object, the storages' keys, then each storage."""
    with path.open("rb") as stream:
        for _ in range(3):
            _TensorsOnly(stream).load()
        reader = _TensorsOnly(stream)
        saved, storages = reader.load(), {}
        for key in _TensorsOnly(stream).load():
            (count,), dtype = struct.unpack("<q", stream.read(8)), reader.storages[key]
            storages[key] = np.frombuffer(stream.read(count * dtype.itemsize), dtype)
        return saved, storages
