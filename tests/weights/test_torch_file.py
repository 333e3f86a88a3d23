import argparse
import os
from collections import Counter, OrderedDict

import jax.numpy as jnp
import numpy as np
import pytest

from detector import WeightsError
from detector.weights.torch_file import read_torch_file
from tests.weights.checkpoints import View

both_formats = pytest.mark.parametrize("zipped", [True, False])
ELEMENTS = np.arange(12, dtype=np.float32)


@both_formats
@pytest.mark.parametrize("dtype", [np.float32, np.float16, jnp.bfloat16, np.int64])
def test_tensors_keep_their_values_and_type(pth, zipped, dtype):
    tensors = OrderedDict(matrix=ELEMENTS.reshape(3, 4).astype(dtype), scalar=np.array(3, dtype))
    found = read_torch_file(pth(tensors, zipped=zipped))
    assert list(found) == list(tensors)
    for name, tensor in tensors.items():
        np.testing.assert_array_equal(found[name], tensor, strict=True)


def test_a_view_reads_its_own_part_of_the_storage(pth):
    assert read_torch_file(pth({"x": View(ELEMENTS, 2, (2, 2), (1, 4))}))["x"].tolist() == [[2, 6], [3, 7]]


def test_a_view_past_its_storage_is_refused(pth):
    with pytest.raises(WeightsError, match="not a readable PyTorch state dict"):
        read_torch_file(pth({"x": View(ELEMENTS, 8, (8,), (1,))}))


@pytest.mark.parametrize("key", ["model", "state_dict", "model_state_dict"])
def test_the_weights_are_found_in_a_training_checkpoint(pth, key):
    saved = {key: {"x": ELEMENTS}, "epoch": 3, "args": argparse.Namespace(lr=0.02), "milestones": Counter([16, 22])}
    assert list(read_torch_file(pth(saved))) == ["x"]


def test_weights_under_an_unknown_key_are_pointed_at(pth):
    with pytest.raises(WeightsError, match="'net' is not a tensor"):
        read_torch_file(pth({"net": {"x": ELEMENTS}}))


@both_formats
def test_nothing_in_a_pickle_is_executed(pth, tmp_path, zipped):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(WeightsError, match="mkdir, and only tensors are read"):
        read_torch_file(pth({"x": ELEMENTS, "extra": MakesFolder()}, zipped=zipped))
    assert not (tmp_path / "made").exists()


@both_formats
@pytest.mark.parametrize("kept", [0, 40, -8])
def test_a_cut_off_file_is_refused(pth, zipped, kept):
    path = pth({"x": ELEMENTS}, zipped=zipped)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(WeightsError, match=r"model\.pth is not a readable"):
        read_torch_file(path)
