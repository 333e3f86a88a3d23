"""Files that PyTorch itself wrote, of a ResNet-18 FPN detector."""

import numpy as np
import pytest

import detector
from detector.weights.sources import read_tensors
from detector.weights.torch_names import current_name
from tests.parity.measures import MAX_SIZE, MIN_SIZE, SETTINGS
from tests.parity.pairing import assert_same_detections


@pytest.fixture(scope="module")
def photo(coco_sample):
    return coco_sample / "val2017" / "000000397133.jpg"


@pytest.fixture(scope="module")
def written(run_torch, imagenet_file, photo):
    return run_torch("files", trunk=imagenet_file("resnet18"), photo=photo, min_size=MIN_SIZE, max_size=MAX_SIZE)


def test_a_file_like_the_published_one_detects_the_same(written, photo):
    """The format before PyTorch 1.6, the older key names, and ε = 0."""
    folder, reference = written
    assert_same_detections(detector.load(folder / "published.pth", SETTINGS), [photo], [reference])


@pytest.mark.parametrize(
    ("name", "same_as"),
    [
        *((f"{form}.pth", "plain") for form in ("plain", "published", "parallel", "training", "channels_last")),
        *((f"{half}.{kind}", f"{half}_widened") for half in ("float16", "bfloat16") for kind in ("pth", "safetensors")),
    ],
)
def test_each_form_holds_the_same_tensors(written, name, same_as):
    folder, _ = written
    found = {current_name(key): value for key, value in read_tensors(folder / name).tensors.items()}
    expected = read_tensors(folder / f"{same_as}.safetensors").tensors
    assert found.keys() == expected.keys()
    assert [key for key in found if not np.array_equal(found[key].astype(np.float32), expected[key])] == []


def test_a_pickled_module_is_refused(written):
    with pytest.raises(detector.WeightsError, match=r"FasterRCNN.*state_dict\(\)"):
        detector.load(written[0] / "module.pth")
