"""Slow and obvious NumPy forms of the ops, and inputs for them."""

from itertools import product
from math import ceil, copysign, floor

import numpy as np

BACKGROUND, IGNORED = -1, -2
GARBAGE = (np.nan, np.inf, -np.inf, 3e38, -1e9)


def random_boxes(rng, count, extent=600, longest=300):
    """Whole pixels, so that areas are exact in float32 and equal IoUs are true ties."""
    corners = rng.integers(0, extent, (count, 2))
    return np.hstack([corners, corners + rng.integers(1, longest, (count, 2))]).astype(np.float32)


def with_garbage(rng, array, valid):
    spoiled = np.array(array)
    spoiled[~valid] = rng.choice(GARBAGE, spoiled[~valid].shape)
    return spoiled


def area(boxes):
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def iou_with(box, boxes):
    width = np.minimum(box[2], boxes[:, 2]) - np.maximum(box[0], boxes[:, 0])
    height = np.minimum(box[3], boxes[:, 3]) - np.maximum(box[1], boxes[:, 1])
    shared = width.clip(0) * height.clip(0)
    return shared / (area(box) + area(boxes) - shared)


def iou(candidates, boxes):
    return np.stack([iou_with(box, candidates) for box in boxes], axis=1)


def match(table, low, high, keep_best):
    best_of_box, matches = table.max(axis=0), []
    for row in table:
        if row.max() >= np.float32(high) or (keep_best and ((row == best_of_box) & (row > 0)).any()):
            matches.append(row.argmax())
        else:
            matches.append(BACKGROUND if row.max() < np.float32(low) else IGNORED)
    return np.array(matches)


def nms(boxes, scores, threshold, quota, groups=None):
    groups = np.zeros(len(boxes)) if groups is None else groups
    waiting, kept = np.argsort(-scores, kind="stable"), []
    while len(waiting) and len(kept) < quota:
        best, rest = waiting[0], waiting[1:]
        kept.append(best)
        waiting = rest[(iou_with(boxes[best], boxes[rest]) <= np.float32(threshold)) | (groups[rest] != groups[best])]
    return np.array(kept, int)


def soft_nms(boxes, scores, decay):
    """Every box's lowered score, for one class."""
    scores, waiting = scores.copy(), list(range(len(boxes)))
    while waiting:
        best = waiting.pop(scores[waiting].argmax())
        scores[waiting] *= decay(iou_with(boxes[best], boxes[waiting]))
    return scores


def roi_pool(features, boxes, size, scale, upstream):
    """The pooled regions, and the features' gradient. A tie goes to the first cell in reading order."""
    height, width, channels = features.shape
    pooled, gradient = np.zeros((len(boxes), size, size, channels)), np.zeros(features.shape)

    def cells(first, last, number, extent):
        step = np.float32(max(last - first + 1, 1)) / np.float32(size)
        start, end = floor(np.float32(number) * step), ceil(np.float32(number + 1) * step)
        return range(max(first + start, 0), min(first + end, extent))

    for r, box in enumerate(boxes):
        x0, y0, x1, y1 = (int(edge + copysign(0.5, edge)) for edge in (box * np.float32(scale)).tolist())
        for i, j in product(range(size), repeat=2):
            if inside := list(product(cells(y0, y1, i, height), cells(x0, x1, j, width))):
                y, x = np.array(inside).T
                pooled[r, i, j], winner = features[y, x].max(axis=0), features[y, x].argmax(axis=0)
                gradient[y[winner], x[winner], np.arange(channels)] += upstream[r, i, j]
    return pooled, gradient


def _bilinear(y, x, height, width):
    """(row, column, weight) of the cells around a point."""
    if not (-1 <= y <= height and -1 <= x <= width):
        return []
    y, x = min(max(y, 0), height - 1), min(max(x, 0), width - 1)
    around = product(range(int(y), min(int(y) + 2, height)), range(int(x), min(int(x) + 2, width)))
    return [(row, column, (1 - abs(y - row)) * (1 - abs(x - column))) for row, column in around]


def roi_align(features, boxes, size, scale, upstream, sampling_ratio=2, aligned=True, reduce="mean"):
    """The pooled regions, and the features' gradient."""
    height, width, channels = features.shape
    pooled, gradient = np.zeros((len(boxes), size, size, channels)), np.zeros(features.shape)
    inner = ((np.arange(sampling_ratio) + 0.5) / sampling_ratio).tolist()
    for r, box in enumerate(boxes):
        x0, y0, x1, y1 = (edge * scale - 0.5 * aligned for edge in box.tolist())
        across, down = (side if aligned else max(side, 1) for side in (x1 - x0, y1 - y0))
        for i, j in product(range(size), repeat=2):
            points = [(y0 + (i + a) * down / size, x0 + (j + b) * across / size) for a, b in product(inner, inner)]
            samples = [_bilinear(y, x, height, width) for y, x in points]
            values = np.array([sum((w * features[y, x] for y, x, w in taps), np.zeros(channels)) for taps in samples])
            by_max = np.arange(len(values))[:, None] == values.argmax(axis=0)
            shares = by_max if reduce == "max" else np.full(values.shape, 1 / len(values))
            pooled[r, i, j] = (shares * values).sum(axis=0)
            for taps, share in zip(samples, shares, strict=True):
                for y, x, weight in taps:
                    gradient[y, x] += weight * share * upstream[r, i, j]
    return pooled, gradient
