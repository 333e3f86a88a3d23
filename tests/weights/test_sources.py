import json
from unittest.mock import Mock

import huggingface_hub
import numpy as np
import pytest
from safetensors.numpy import save_file

import detector
from detector import WeightsError
from detector.weights import sources

REPOSITORY = "timm/resnet18.tv_in1k"


@pytest.fixture(autouse=True)
def download(monkeypatch, tmp_path):
    """A hub that cannot be reached, and an empty cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", Mock(return_value=None))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", mock := Mock(side_effect=ConnectionError))
    return mock


def test_an_unreachable_hub_says_how_to_supply_the_weights():
    with pytest.raises(WeightsError) as refusal:
        sources.locate(REPOSITORY)
    for words in (REPOSITORY, "model.safetensors", "--config.model.weights=FOLDER", "--config.model.weights=random"):
        assert words in str(refusal.value)


def test_the_weights_are_fetched_with_their_normalisation(download, tmp_path):
    download.side_effect = lambda _, name: str(tmp_path / name)
    assert sources.locate(REPOSITORY) == tmp_path / "model.safetensors"
    assert {call.args[1] for call in download.call_args_list} == {"config.json", "model.safetensors"}


def test_cached_weights_need_no_network(download, tmp_path):
    huggingface_hub.try_to_load_from_cache.side_effect = lambda _, name: str(tmp_path / name)
    assert sources.locate(REPOSITORY) == tmp_path / "model.safetensors"
    download.assert_not_called()


@pytest.mark.parametrize("source", ["absent.pth", "weights/absent.pth", "runs/absent", "runs", "a/b/c", "imagnet"])
def test_a_wrong_path_is_named_and_not_looked_for_on_the_hub(download, tmp_path, source):
    (tmp_path / "runs").mkdir()
    for opens in (sources.locate, detector.load):
        with pytest.raises(WeightsError, match=f"no run, exported model or weights file at .*{source}"):
            opens(source)
    download.assert_not_called()


def test_a_cut_off_safetensors_file_is_refused(tmp_path):
    save_file({"x": np.ones(8)}, path := tmp_path / "model.safetensors")
    path.write_bytes(path.read_bytes()[:-4])
    with pytest.raises(WeightsError, match="not a readable safetensors file"):
        sources.read_tensors(path)


@pytest.mark.parametrize("card", [None, {"architecture": "resnet18"}])
def test_pixels_are_normalised_as_for_imagenet_unless_stated(tmp_path, card):
    if card:
        (tmp_path / "config.json").write_text(json.dumps(card))
    found = sources.pixel_normalization(tmp_path / "model.safetensors")
    np.testing.assert_allclose(
        [found["pixel_mean"], found["pixel_std"]], [(0.485, 0.456, 0.406), (0.229, 0.224, 0.225)]
    )


@pytest.mark.parametrize(
    "card", ["{", "[]", '{"pretrained_cfg": {"mean": [1]}}', '{"pretrained_cfg": {"std": [1,0,1]}}']
)
def test_a_broken_normalisation_is_refused(tmp_path, card):
    (tmp_path / "config.json").write_text(card)
    with pytest.raises(WeightsError, match=r"config\.json does not give"):
        sources.pixel_normalization(tmp_path / "model.safetensors")
