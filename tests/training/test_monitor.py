"""The speed and the time left, on a clock that the test moves."""

from types import SimpleNamespace
from unittest.mock import MagicMock

import jax
import jax.numpy as jnp

from detector.models.faster_rcnn import Losses
from detector.training import monitor


def test_steps_that_end_at_once_are_each_charged_their_own_time(monkeypatch):
    clock, rows = [1.0], []
    monkeypatch.setattr(monitor, "time", SimpleNamespace(perf_counter=lambda: clock[0]))
    plan = MagicMock(steps=6, steps_per_epoch=6)
    plan.__getitem__.return_value = SimpleNamespace(canvas=(32, 32), indices=range(4))
    metrics = jax.block_until_ready(dict.fromkeys(("loss", *Losses._fields), jnp.float32(1)))
    watcher = monitor.Monitor(plan, None, 1, rows.append)
    with watcher.watching():
        for step, seconds in enumerate([60, 2, 2, 2, 2, 2], 1):  # the first compiles
            clock[0] += seconds
            watcher.add(step, 0.1, metrics)
    assert [row["images_per_second"] for row in rows[1:]] == [2] * 5
    assert [row["seconds_left"] for row in rows[1:]] == [8, 6, 4, 2, 0]
