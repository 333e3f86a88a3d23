"""The size at which the suite runs, and its measure of agreement."""

import os

import numpy as np

MIN_SIZE, MAX_SIZE = map(int, os.environ.get("DETECTOR_PARITY_SIZE", "256/384").split("/"))
SETTINGS = {"runtime.precision": "float32", "data.min_size": MIN_SIZE, "data.max_size": MAX_SIZE}


def relative_error(ours, theirs):
    """The largest difference, over the reference's largest magnitude."""
    assert ours.shape == theirs.shape
    return float(np.abs(np.asarray(ours) - theirs).max() / np.abs(theirs).max())


def assert_within(bound, errors):
    """Also prints the worst error, which `pytest -rP` shows."""
    worst = max(errors, key=errors.get)
    print(f"worst of {len(errors)}: {errors[worst]:.1e} ({worst})")
    beyond = {name: error for name, error in errors.items() if not error <= bound}
    assert not beyond, f"above {bound}: {beyond}"
