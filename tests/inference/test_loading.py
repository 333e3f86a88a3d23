from functools import partial

import pytest

import detector
from detector import ops
from detector.inference.loading import open_model
from detector.weights.saved_model import write_safetensors


def pool(features, boxes, *, output_size, spatial_scale, reduce="mean"):
    return ops.roi_align(features, boxes, output_size=output_size, spatial_scale=spatial_scale, reduce=reduce)


def test_overrides_change_inference_and_not_the_structure(brief_run):
    assert detector.load(brief_run, {"model.head.nms_iou": 0.9}, checkpoint="best").config.model.head.nms_iou == 0.9
    with pytest.raises(detector.WeightsError, match="misshapen"):
        detector.load(brief_run, {"model.head.output_size": 3})


def test_an_own_part_must_be_handed_back_unchanged(brief_run, tmp_path):
    saved = open_model(brief_run, {}, "newest", None)
    config = detector.load_config(saved.config, {"model.head.pooler": pool, "data.augment": print})
    write_safetensors(tmp_path / "model.safetensors", config, saved.class_names, saved.weights)

    with pytest.raises(detector.ConfigError, match="your own part pool"):
        detector.load(tmp_path)
    with pytest.raises(detector.ConfigError, match="is not the part"):
        detector.load(tmp_path, {"model.head.pooler": partial(pool, reduce="max")})
    # The augmentation plays no part in inference, and is not asked for.
    assert detector.load(tmp_path, {"model.head.pooler": pool}).config.model.head.pooler is pool
    assert detector.load(tmp_path, config=config).config.model.head.pooler is pool


def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / "model.safetensors").write_text("half a download")
    with pytest.raises(detector.WeightsError, match="is not a readable safetensors file"):
        detector.load(tmp_path)
