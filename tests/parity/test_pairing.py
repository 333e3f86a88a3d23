"""The pairing must let near-ties through, and nothing else."""

import numpy as np
import pytest

from detector.structures import Detections
from tests.parity.pairing import unpaired, untraced

KEPT = (0, 0, 100, 100, 0.9, 0)


def found(*rows):
    table = np.array(rows, np.float32)
    return Detections(table[:, :4], table[:, 4], table[:, 5])


def count_untraced(ours, theirs, quota=100, **more):
    return len(untraced(found(*ours), found(*theirs), nms_iou=0.5, quota=quota, threshold=0.05, **more))


@pytest.mark.parametrize("other", [(0, 0, 100.2, 100, 0.9, 0), (0, 0, 100, 100, 0.898, 0), (0, 0, 100, 100, 0.9, 1)])
def test_a_wrong_box_score_or_label_is_not_traced(other):
    assert count_untraced([KEPT], [other]) == 2


def test_a_detection_has_one_partner():
    assert unpaired(found(KEPT, KEPT), found(KEPT)).tolist() == [False, True]


@pytest.mark.parametrize(
    ("extra", "left"),
    [
        ((200, 0, 300, 100, 0.05001, 0), 0),
        ((200, 0, 300, 100, 0.06, 0), 1),
        ((0, 0, 100, 49.999, 0.5, 0), 0),
        ((0, 0, 100, 49, 0.5, 0), 1),
    ],
)
def test_a_box_at_a_threshold_is_traced(extra, left):
    assert count_untraced([KEPT, extra], [KEPT]) == left


def test_rivals_of_one_score_are_traced_with_what_they_suppress():
    assert count_untraced([KEPT], [(20, 0, 120, 100, 0.90001, 0), (-25, 0, 75, 100, 0.3, 0)]) == 0


def test_only_the_end_of_a_full_list_is_traced():
    ours, theirs = [KEPT, (200, 0, 300, 100, 0.4, 0)], [KEPT, (400, 0, 500, 100, 0.40001, 0)]
    assert (count_untraced(ours, theirs, quota=2), count_untraced(ours, theirs, quota=3)) == (0, 2)


def test_a_box_from_a_tied_proposal_is_traced():
    assert count_untraced([KEPT, (200, 0, 300, 100, 0.4, 0)], [KEPT], tied_regions=[(205.0, 0, 310, 95)]) == 0
