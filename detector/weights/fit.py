"""Checks that a set of weights is exactly the one a model needs."""

from collections.abc import Mapping
from typing import Any

from detector.errors import WeightsError

Shapes = Mapping[str, tuple[int, ...]]
_MOST_SHOWN = 5


def shapes_of(arrays: Mapping[str, Any]) -> Shapes:
    return {name: tuple(array.shape) for name, array in arrays.items()}


def refuse_misfits(found: Shapes, wanted: Shapes, origin: object) -> None:
    faults = {
        "missing": [name for name in wanted if name not in found],
        "extra": [name for name in found if name not in wanted],
        "misshapen": [f"{n} is {found[n]}, not {shape}" for n, shape in wanted.items() if found.get(n, shape) != shape],
    }
    lines = [
        f"  {kind}: {'; '.join(names[:_MOST_SHOWN])}"
        + (f"; and {len(names) - _MOST_SHOWN} more" * (len(names) > _MOST_SHOWN))
        for kind, names in faults.items()
        if names
    ]
    if lines:
        raise WeightsError("\n".join([f"The weights in {origin} do not fit the model of this config.", *lines]))
