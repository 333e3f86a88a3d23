"""Watches the steps' metrics from a few steps behind, so that the device never waits for the host."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from math import isfinite
from statistics import fmean

import jax
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn
from rich.table import Column

from detector.data import Dataset
from detector.data.batching import Plan
from detector.errors import RunError
from detector.messages import console, is_live
from detector.models.faster_rcnn import Losses
from detector.training.logs import Row
from detector.training.step import Metrics

logger = logging.getLogger(__name__)

_STEPS_AHEAD = 2
_SPEED_WINDOW = 50
_SECONDS_BETWEEN_LINES = 20  # where there is no terminal for a bar


class Monitor:
    def __init__(self, plan: Plan, dataset: Dataset, log_every: int, write: Callable[[Row], None]) -> None:
        self._plan, self._dataset, self._log_every, self._write = plan, dataset, log_every, write
        self._waiting: deque[tuple[int, float, Metrics, float | None]] = deque()
        self._unlogged: list[dict[str, float]] = []
        self._recent: deque[tuple[float, int, dict[str, float]]] = deque(maxlen=_SPEED_WINDOW)
        self._compiled: set[tuple[int, int]] = set()
        self._clock, self._next_line = time.perf_counter(), 0.0
        figures = TextColumn("{task.description}", table_column=Column(no_wrap=False))
        self._bar = Progress(
            BarColumn(12), MofNCompleteColumn(), figures, console=console, transient=True, refresh_per_second=2
        )
        self._task = self._bar.add_task("compiling", total=plan.steps)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Round a stretch of steps. On leaving, all of them are checked and logged."""
        self._clock = time.perf_counter()
        if is_live():
            self._bar.start()
        try:
            yield
            self.catch_up()
        finally:
            if is_live():
                self._bar.stop()

    def add(self, step: int, learning_rate: float, metrics: Metrics) -> None:
        """`step` counts from 1."""
        for value in metrics.values():
            value.copy_to_host_async()
        # On a CPU a step has ended by now. Timed when it is taken, it would be charged for the steps ahead too.
        ended = time.perf_counter() if metrics["loss"].is_ready() else None  # type: ignore[attr-defined]
        self._waiting.append((step, learning_rate, metrics, ended))
        if (canvas := self._plan[step - 1].canvas) not in self._compiled:
            self._compiled.add(canvas)
            self.catch_up(timed=False)  # compiling says nothing of the steps to come
        while len(self._waiting) > _STEPS_AHEAD:
            self._take()

    def catch_up(self, *, timed: bool = True) -> None:
        while self._waiting:
            self._take(timed)

    def _take(self, timed: bool = True) -> None:
        step, rate, metrics, ended = self._waiting.popleft()
        values = {name: float(value) for name, value in jax.device_get(metrics).items()}
        indices = self._plan[step - 1].indices
        if not all(map(isfinite, values.values())):
            raise RunError(
                f"The loss or its gradient is not finite at step {step} ({_losses(values)}), on the images "
                f"{', '.join(self._dataset[i].file_name for i in indices)}. The last good checkpoint is kept. "
                "Look at those images' labels, or resume with --allow-changes and a lower train.learning_rate "
                "or train.clip_norm."
            )
        now = ended or time.perf_counter()
        entry = (now - self._clock, len(indices), values)
        self._clock = now
        if timed:
            self._recent.append(entry)
        recent = self._recent or [entry]
        seconds = sum(entry[0] for entry in recent)
        speed, left = sum(entry[1] for entry in recent) / seconds, (self._plan.steps - step) * seconds / len(recent)

        self._unlogged.append(values)
        if step % self._log_every == 0 or step == self._plan.steps:
            row = {"step": step, "epoch": step / self._plan.steps_per_epoch, **_means(self._unlogged)}
            self._write(row | {"learning_rate": rate, "images_per_second": speed, "seconds_left": left})
            self._unlogged.clear()

        losses = _losses(_means([entry[2] for entry in recent]))
        pace = f"{speed:.1f} images/s  {timedelta(seconds=round(left))} left" if self._recent else "warming up"
        text = f"{losses}  {pace}"
        self._bar.update(self._task, completed=step, description=text)
        if now >= self._next_line or step == self._plan.steps:
            self._next_line = now + _SECONDS_BETWEEN_LINES
            if not is_live():
                logger.info("step %d/%d  %s", step, self._plan.steps, text)


def _means(rows: list[dict[str, float]]) -> dict[str, float]:
    return {name: fmean(row[name] for row in rows) for name in rows[0]}


def _losses(values: dict[str, float]) -> str:
    return "  ".join(f"{name} {values[name]:.3f}" for name in Losses._fields)
