"""State dicts under torchvision's names, and PyTorch's file formats, made without PyTorch."""

import io
import pickle
import re
import struct
import sys
import zipfile
from collections import OrderedDict
from types import ModuleType
from unittest.mock import patch

import numpy as np

NARROW = {"model.pyramid.channels": 8, "model.head.widths": (16, 16)}
_BLOCKS = {"resnet18": (2, 2, 2, 2), "resnet50": (3, 4, 6, 3), "resnet101": (3, 4, 23, 3)}
_STORAGES = {"float32": "FloatStorage", "float16": "HalfStorage", "bfloat16": "BFloat16Storage", "int64": "LongStorage"}
VARIANCE = 1e-5  # as large as the usual ε, so that the choice of ε shows


def resnet(name="resnet18"):
    """A classifier whose convolutions give zeros."""
    tensors, inputs = {}, 64

    def add(conv, norm, outputs, inputs, size):
        tensors[f"{conv}.weight"] = np.zeros((outputs, inputs, size, size), np.float32)
        for part, value in {"weight": 2, "bias": 1, "running_mean": 0.001, "running_var": VARIANCE}.items():
            tensors[f"{norm}.{part}"] = np.full(outputs, value, np.float32)
        tensors[f"{norm}.num_batches_tracked"] = np.array(7)

    add("conv1", "bn1", 64, 3, 7)
    for stage, count in enumerate(_BLOCKS[name], 1):
        width = 32 * 2**stage
        convs = [(width, 3), (width, 3)] if name == "resnet18" else [(width, 1), (width, 3), (4 * width, 1)]
        for block in (f"layer{stage}.{number}" for number in range(count)):
            if inputs != convs[-1][0]:
                add(f"{block}.downsample.0", f"{block}.downsample.1", convs[-1][0], inputs, 1)
            for number, (outputs, size) in enumerate(convs, 1):
                add(f"{block}.conv{number}", f"{block}.bn{number}", outputs, inputs, size)
                inputs = outputs
    return tensors | {"fc.weight": np.zeros((1000, inputs), np.float32), "fc.bias": np.zeros(1000, np.float32)}


def faster_rcnn(slots, trunk="resnet18"):
    """A detector of the NARROW sizes. `slots` counts the background."""
    shapes = {
        "rpn.head.conv.0.0": (8, 8, 3, 3),
        "rpn.head.cls_logits": (3, 8, 1, 1),
        "rpn.head.bbox_pred": (12, 8, 1, 1),
        "roi_heads.box_head.fc6": (16, 8 * 7 * 7),
        "roi_heads.box_head.fc7": (16, 16),
        "roi_heads.box_predictor.cls_score": (slots, 16),
        "roi_heads.box_predictor.bbox_pred": (4 * slots, 16),
    }
    for level in range(4):
        shapes[f"backbone.fpn.inner_blocks.{level}.0"] = (8, (64 if trunk == "resnet18" else 256) * 2**level, 1, 1)
        shapes[f"backbone.fpn.layer_blocks.{level}.0"] = (8, 8, 3, 3)
    tensors = {f"backbone.body.{name}": value for name, value in resnet(trunk).items() if not name.startswith("fc.")}
    rng = np.random.default_rng(0)
    for layer, shape in shapes.items():
        tensors[f"{layer}.weight"] = rng.standard_normal(shape, np.float32) / 100
        tensors[f"{layer}.bias"] = rng.standard_normal(shape[0], np.float32) / 100
    return tensors


def with_older_names(tensors):
    return {re.sub(r"(_blocks\.\d)\.0|(head\.conv)\.0\.0", r"\1\2", name): value for name, value in tensors.items()}


class View:
    """A tensor that shows part of a storage. Offset and strides count elements."""

    def __init__(self, storage, offset, shape, strides):
        self.fields = (_Storage(storage), offset, shape, strides)


class _Storage:
    def __init__(self, elements):
        self.elements = elements


def _stand_ins():
    """Pickle writes a name only if it can import it."""
    torch, utils = ModuleType("torch"), ModuleType("torch._utils")
    for module, name in (*((torch, name) for name in _STORAGES.values()), (utils, "_rebuild_tensor_v2")):
        setattr(module, name, type(name, (), {"__module__": module.__name__}))
    return {"torch": torch, "torch._utils": utils}


class _Pickler(pickle.Pickler):
    def __init__(self, stream):
        super().__init__(stream, protocol=2)
        self.storages = {}

    def reducer_override(self, value):
        if isinstance(value, np.ndarray):
            strides = tuple(stride // value.itemsize for stride in value.strides)
            value = View(value.ravel(), 0, value.shape, strides)
        if isinstance(value, View):
            return sys.modules["torch._utils"]._rebuild_tensor_v2, (*value.fields, False, OrderedDict())
        return NotImplemented

    def persistent_id(self, value):
        if not isinstance(value, _Storage):
            return None
        key, kind = str(len(self.storages)), getattr(sys.modules["torch"], _STORAGES[value.elements.dtype.name])
        self.storages[key] = value.elements
        return "storage", kind, key, "cuda:0", value.elements.size


def save_pth(path, saved, *, zipped=True):
    """As `torch.save`; not `zipped`, as it did before PyTorch 1.6."""
    pickler = _Pickler(body := io.BytesIO())
    with patch.dict(sys.modules, _stand_ins()):
        pickler.dump(saved)
    if zipped:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("archive/data.pkl", body.getvalue())
            for key, elements in pickler.storages.items():
                archive.writestr(f"archive/data/{key}", elements.tobytes())
    else:
        header = [pickle.dumps(part, 2) for part in (0x1950A86A20F9469CFC6C, 1001, {"little_endian": True})]
        data = [struct.pack("<q", elements.size) + elements.tobytes() for elements in pickler.storages.values()]
        path.write_bytes(b"".join([*header, body.getvalue(), pickle.dumps(list(pickler.storages), 2), *data]))
    return path
