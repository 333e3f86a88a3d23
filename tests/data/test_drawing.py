import numpy as np
from PIL import Image

from detector.report.drawing import class_color, draw_boxes

BOXES, LABELS = np.array([[10, 30, 50, 70], [60, 30, 90, 70]], np.float32), np.array([1, 0])


def test_boxes_take_their_class_colour_on_a_copy():
    image = Image.new("RGB", (100, 80))
    drawn = draw_boxes(image, BOXES, LABELS, ["chèvre", "two\nlines"])
    assert [drawn.getpixel((49, 69)), drawn.getpixel((60, 50))] == [class_color(1), class_color(0)]
    assert drawn.getpixel((30, 50)) == (0, 0, 0)
    assert image.getbbox() is None


def test_threshold_and_fixed_colour():
    image = np.zeros((80, 100, 3), np.uint8)
    drawn = draw_boxes(image, BOXES, LABELS, ["a", "b"], np.array([0.9, 0.2]), threshold=0.5, color="red")
    assert [drawn.getpixel((10, 50)), drawn.getpixel((60, 50))] == [(255, 0, 0), (0, 0, 0)]
