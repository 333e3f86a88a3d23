import numpy as np
import pytest
from PIL import Image

import detector
from detector import ops
from tests.data.samples import write_image

SHAPES = detector.load_dataset("shapes:val:8")


def test_paths_pil_images_and_arrays_agree(brief_model, tmp_path):
    image, pixels = SHAPES[0].open_image(), SHAPES[0].load_image()
    path = write_image(tmp_path / "a.png", image)
    sideways = write_image(tmp_path / "b.png", image.transpose(Image.Transpose.ROTATE_90), orientation=6)
    expected = brief_model.predict(image)
    assert len(expected.scores) and (np.diff(expected.scores) <= 0).all()
    for form in (path, str(path), sideways, image.convert("RGBA"), pixels, pixels / 255):
        np.testing.assert_equal(brief_model.predict(form), expected)


def test_boxes_are_in_the_images_own_pixels(brief_model):
    small = SHAPES[0].open_image().resize((128, 96))
    resized = small.resize((64, 48), Image.Resampling.BILINEAR)  # as the model will see it
    found, on_canvas = brief_model.predict(small), brief_model.predict(resized)
    np.testing.assert_allclose(found.boxes, 2 * on_canvas.boxes, atol=1e-4)
    assert (found.boxes >= 0).all() and (found.boxes <= (128, 96, 128, 96)).all()


def test_a_small_image_is_enlarged_as_in_training(brief_model):
    small = SHAPES[0].open_image().resize((32, 24))
    found, on_canvas = (
        brief_model.predict(small),
        brief_model.predict(small.resize((64, 48), Image.Resampling.BILINEAR)),
    )
    assert len(found.scores)
    np.testing.assert_array_equal(found.scores, on_canvas.scores)
    np.testing.assert_allclose(2 * found.boxes, on_canvas.boxes, atol=1e-4)


def test_a_list_keeps_its_order_across_canvases_and_batches(brief_run, brief_model):
    images = [example.load_image()[: 128 - 32 * (number % 2)] for number, example in enumerate(SHAPES)][:5]
    batched = detector.load(brief_run, {"runtime.eval_batch_size": 2}).predict(images)
    for image, found in zip(images, batched, strict=True):
        for part, expected in zip(found, brief_model.predict(image), strict=True):
            np.testing.assert_allclose(part, expected, atol=1e-3)
    assert brief_model.predict([]) == []


def test_stages_lead_to_the_detections(brief_model):
    image = SHAPES[0].open_image()
    stages = brief_model.stages(image)
    np.testing.assert_allclose(stages.detections.boxes, brief_model.predict(image).boxes, atol=1e-3)
    # The image is halved, so the anchors of 16 and 32 pixels at stride 8 come back doubled.
    assert stages.anchors.shape == (8 * 8 * 2, 4)
    np.testing.assert_allclose(stages.anchors[:2], [[-8, -8, 24, 24], [-24, -24, 40, 40]])
    assert [level.shape for level in stages.levels] == [(8, 8, 64)]
    assert (np.diff(stages.proposal_scores) <= 0).all()
    pooled = ops.roi_align(stages.levels[0], stages.proposals, output_size=2, spatial_scale=1 / 16, sampling_ratio=1)
    np.testing.assert_allclose(stages.pooled, pooled, atol=1e-4)


@pytest.mark.parametrize(
    ("image", "expected"),
    [("absent.png", "absent.png: there is no such image"), (np.zeros((3, 64, 64)), "not an image")],
)
def test_what_is_no_image_is_refused(image, expected, brief_model):
    for given in (image, [SHAPES[0].open_image(), image]):
        with pytest.raises(detector.DataError, match=expected):
            brief_model.predict(given)
