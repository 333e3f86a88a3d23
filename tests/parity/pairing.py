"""Pairs two lists of boxes, and traces those left over to decisions that rounding could have turned."""

import numpy as np

from detector import ops
from detector.structures import Detections

PIXELS, SCORE = 0.1, 1e-3
NEAR = 1e-4  # of a score or an IoU
MOVED = 0.3  # a detection still overlaps its proposal by this much


def unpaired(own, other):
    """Which of `own` have no partner, each of `other` serving once."""
    close = (
        (own.labels[:, None] == other.labels)
        & (np.abs(own.boxes[:, None] - other.boxes).max(axis=-1) <= PIXELS)
        & (np.abs(own.scores[:, None] - other.scores) <= SCORE)
    )
    alone = np.ones(len(close), bool)
    for row in range(len(close)):
        if close[row].any():
            alone[row], close[:, close[row].argmax()] = False, False
    return alone


def untraced(ours, theirs, *, nms_iou, quota, threshold=0.0, tied_regions=()):
    """The unpaired boxes of both sides that no near-tie explains.

    A near-tie is a score at the threshold or at the end of a full list, an overlap at `nms_iou`, or two rivals of one
    score. Its effects are traced too: a box that came from one of `tied_regions`, a box that a traced box suppressed,
    and the last boxes of a full list, which traced boxes pushed out of the other.
    """
    both = Detections(*(np.concatenate(parts) for parts in zip(ours, theirs, strict=True)))
    side = np.arange(len(both.scores)) < len(ours.scores)
    alone = np.concatenate([unpaired(ours, theirs), unpaired(theirs, ours)])
    iou = np.asarray(ops.box_iou(both.boxes, both.boxes)) * (both.labels[:, None] == both.labels)
    iou = iou * (side[:, None] != side)
    lead = both.scores - both.scores[:, None]  # of the column over the row
    rivals = (iou > nms_iou) & alone

    traced = both.scores < threshold + NEAR
    traced |= ((np.abs(iou - nms_iou) < NEAR) & (lead > -NEAR)).any(axis=1)
    # Rivals that are one box, slightly off, are a fault and no tie.
    traced |= (rivals & (np.abs(lead) < NEAR) & (iou < 0.95)).any(axis=1)
    traced |= (np.asarray(ops.box_iou(both.boxes, np.reshape(tied_regions, (-1, 4)))) > MOVED).any(axis=1)
    for own, other in ((side, theirs), (~side, ours)):
        if len(other.scores) == quota:
            traced |= own & (both.scores < other.scores.min() + NEAR)
    for row in np.argsort(-both.scores):
        traced[row] |= (rivals[row] & traced & (lead[row] > 0)).any()
    return both.boxes[alone & ~traced]


def assert_same_detections(model, photos, references):
    """At least 99% pair up through `predict`, and each of the rest is traced."""
    head, count, left = model.config.model.head, 0, 0
    for photo, reference in zip(photos, references, strict=True):
        ours = model.predict(photo)
        theirs = Detections(reference["boxes"], reference["scores"], reference["labels"] - 1)
        assert len(theirs.scores) >= 10
        assert np.ptp(theirs.scores) > 0.1
        alone = unpaired(ours, theirs), unpaired(theirs, ours)
        count, left = count + len(ours.scores) + len(theirs.scores), left + sum(map(np.sum, alone))
        if any(map(np.any, alone)):
            rules = {"nms_iou": head.nms_iou, "quota": head.max_detections, "threshold": head.score_threshold}
            assert len(untraced(ours, theirs, tied_regions=_tied_proposals(model, photo, reference), **rules)) == 0
    print(f"{count - left} of {count} detections, counting both sides, pair up")
    assert left <= 0.01 * count


def _tied_proposals(model, photo, reference):
    """The proposals that only one side has, where a near-tie explains it."""
    stages, rpn = model.stages(photo), model.config.model.rpn
    ours = Detections(stages.proposals, stages.proposal_scores, np.zeros(len(stages.proposals)))
    theirs = Detections(reference["proposals"], reference["proposal_scores"], np.zeros(len(reference["proposals"])))
    alone = np.concatenate([ours.boxes[unpaired(ours, theirs)], theirs.boxes[unpaired(theirs, ours)]])
    unexplained = untraced(ours, theirs, nms_iou=rpn.nms_iou, quota=rpn.test_proposals)
    return alone[~(alone[:, None] == unexplained).all(axis=-1).any(axis=1)]
