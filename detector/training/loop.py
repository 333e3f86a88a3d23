"""A whole run: starts or resumes, steps, saves and evaluates."""

import json
import logging
import time
from contextlib import ExitStack, closing
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from detector import runtime
from detector.config import Config, load_config
from detector.data.anchor_fit import anchor_fit
from detector.data.derived import describe_derived
from detector.data.loader import TrainingBatches, read_ahead
from detector.errors import Interrupted, RunError
from detector.evaluation.metrics import Metrics, score
from detector.evaluation.runner import run_over
from detector.inference.predictor import Predictor
from detector.messages import show_messages
from detector.structures import Detections
from detector.training import checkpoints, hosts, run_folder
from detector.training.logs import Row, RunLog
from detector.training.monitor import Monitor
from detector.training.optimizer import learning_rate
from detector.training.setup import Setup, set_up
from detector.training.step import Trainer, TrainState
from detector.training.stopping import catching_signals
from detector.weights import run_files
from detector.weights.starting import starting_weights

logger = logging.getLogger(__name__)

_STEPS_BETWEEN_VOTES = 10  # hosts must agree on when to save or stop, and agreeing makes them wait
_PROFILED_STEPS = 5
_MEMORY_CURE = (
    "Raise train.accumulate (the same batch in several turns) or set train.remat=True; both keep the result. "
    "Or lower train.batch_size or data.max_size."
)


class Outcome(NamedTuple):
    metrics: Metrics
    detections: list[Detections] | None  # on the evaluation set; None if the run had finished before


def train(
    config: Config | str | PathLike[str],
    workdir: str | PathLike[str] | None = None,
    *,
    allow_changes: bool = False,
    profile: bool = False,
) -> Metrics:
    """Trains in `workdir` (runs/<name> by default), or goes on from its newest checkpoint. Returns the final metrics.

    A folder of another config or other data is refused, unless `allow_changes`. `profile` traces a few steps.
    """
    show_messages()
    setup = set_up(load_config(config))
    folder = Path(workdir or Path("runs") / setup.config.name).expanduser()
    return train_in(folder, setup, allow_changes=allow_changes, profile=profile).metrics


def train_in(folder: Path, setup: Setup, *, allow_changes: bool, profile: bool = False) -> Outcome:
    runtime.cache_compilations()
    with ExitStack() as stack, runtime.explaining_memory(_MEMORY_CURE):
        if hosts.is_first():
            stack.enter_context(run_folder.locked(folder))
        changes: list[str] = []
        if run_folder.has_begun(folder):
            setup, changes = run_folder.check_same_run(folder, setup, allow_changes)
            if not changes and (folder / run_files.METRICS).exists():
                logger.info("%s is finished, and is not trained again.", folder)
                return Outcome(json.loads((folder / run_files.METRICS).read_bytes()), None)
        run = _Run(folder, setup, changes, stack)
        return run.finish(profile)


def _start(folder: Path, setup: Setup) -> tuple[Setup, Trainer, TrainState]:
    classes = len(setup.train.class_names)
    if run_files.checkpoint_steps(folder):
        trainer = Trainer(setup.config, classes)
        state = checkpoints.restore(folder, trainer)
        logger.info("Resuming %s from step %d.", folder, state.step)
        return setup, trainer, state
    config, weights = starting_weights(setup.config, setup.train.class_names)
    trainer = Trainer(config, classes)
    return setup._replace(config=config), trainer, trainer.initial_state(weights)


class _Run:
    def __init__(self, folder: Path, setup: Setup, changes: list[str], stack: ExitStack) -> None:
        self.folder = folder
        self.setup, self.trainer, self.state = _start(folder, setup)
        self.config, self.step = self.setup.config, int(self.state.step)
        self.batches = TrainingBatches(self.config, setup.train, self.trainer.slots)
        self.plan = self.batches.plan
        self.predictor: Predictor | None = None
        self._announce()

        # A barrier too: every host has read the folder before the first one writes to it.
        if hosts.largest(self.step, -self.step) != [self.step, -self.step]:
            raise RunError(f"The hosts find different checkpoints in {folder}. It must be one folder that all share.")
        self.log = None
        if hosts.is_first():
            run_folder.write_record(folder, self.setup, self.step, changes)
            self.log = stack.enter_context(closing(RunLog(folder, self.step)))
        self.writer = checkpoints.CheckpointWriter(folder, self.step)
        self.stop = stack.enter_context(catching_signals())
        stack.callback(self.writer.finish)
        self.monitor = Monitor(self.plan, setup.train, self.config.train.log_every, self._write)
        steps, place = range(self.step, self.plan.steps), self.trainer.place
        feed: Any = read_ahead(lambda step: place(self.batches(step)), steps, self.config.data.workers)
        self.feed = stack.enter_context(closing(feed))

    def finish(self, profile: bool) -> Outcome:
        """A checkpoint comes before its evaluation, which a resumed run makes up for if it was cut short."""
        logged = [row["step"] for row in run_files.read_log(self.folder) if run_files.BEST_BY in row]
        evaluated = any(hosts.largest(self.step in logged))
        if profile:
            self._profile()
        while self.step < self.plan.steps:
            if self._at_epoch(self.config.train.eval_every) and not evaluated:
                self._evaluate()
            self._advance()
            self.writer.save(self.step, self.state)
            self._stop_if(*hosts.largest(self.stop.signal_number))
            evaluated = False
        outcome = self._evaluate(log=not evaluated)
        self.writer.finish()
        if hosts.is_first():
            run_folder.write_json(self.folder / run_files.METRICS, outcome.metrics)
        return outcome

    def _advance(self) -> None:
        """Steps until a checkpoint is due."""
        config = self.config.train
        deadline = time.monotonic() + 60 * config.checkpoint_minutes
        with self.monitor.watching():
            while self.step < self.plan.steps:
                self._make_step()
                if self._at_epoch(config.checkpoint_every) or self._at_epoch(config.eval_every):
                    return
                if jax.process_count() == 1 or self.step % _STEPS_BETWEEN_VOTES == 0:
                    self.writer.check()
                    if any(hosts.largest(self.stop.signal_number, time.monotonic() > deadline)):
                        return

    def _make_step(self) -> None:
        rate = learning_rate(self.config.train, self.step, self.plan.steps)
        self.state, metrics = self.trainer.step(self.state, next(self.feed), np.float32(rate))
        self.step += 1
        self.monitor.add(self.step, rate, metrics)

    def _profile(self) -> None:
        """Traces the coming steps on a copy of the state, after compiling them."""
        steps = range(self.step, min(self.step + _PROFILED_STEPS, self.plan.steps))
        batches = [self.trainer.place(self.batches(step)) for step in steps]

        def rehearse() -> None:
            state = runtime.replicate(jax.device_get(self.state), self.trainer.mesh)
            for step, batch in zip(steps, batches, strict=True):
                with jax.profiler.StepTraceAnnotation("train", step_num=step):
                    state = jax.block_until_ready(self.trainer.step(state, batch, np.float32(0)))[0]

        rehearse()
        with jax.profiler.trace(self.folder / "profile", create_perfetto_trace=True):
            rehearse()
        logger.info("A trace of %d steps is in %s.", len(steps), self.folder / "profile")

    def _evaluate(self, *, log: bool = True) -> Outcome:
        weights = runtime.local_copy(self.state.inference_weights)
        if self.predictor is None:
            self.predictor = Predictor(self.config, self.setup.train.class_names, weights)
        else:
            self.predictor.set_weights(weights)
        alone = jax.process_count() == 1  # one host of several cannot stop by itself
        outputs = run_over(
            self.predictor,
            self.setup.eval,
            losses=0 < self.config.train.eval_every * self.plan.steps_per_epoch <= self.plan.steps,
            after_image=lambda: self._stop_if(self.stop.signal_number * alone),
        )
        metrics = score(self.setup.eval, outputs.detections)
        figures = {name: metrics[name]["map"] for name in ("voc07", "voc12")}
        figures |= {f"coco_{name}": metrics["coco"][name] for name in ("ap", "ap50")}
        figures |= {"loss": sum(outputs.losses.values()), **outputs.losses} if outputs.losses else {}
        if log:
            self._write({"step": self.step} | {f"eval/{name}": value for name, value in figures.items()})
        shown = "  ".join(f"{name} {value:.3f}" for name, value in figures.items() if value is not None)
        logger.info("evaluation at step %d  %s", self.step, shown)
        return Outcome(metrics, outputs.detections)

    def _at_epoch(self, every: int) -> bool:
        return every > 0 and self.step > 0 and self.step % (every * self.plan.steps_per_epoch) == 0

    def _stop_if(self, signal_number: int) -> None:
        if signal_number:
            raise Interrupted(f"Saved step {self.step} and stopped. The same command resumes.", signal_number)

    def _write(self, row: Row) -> None:
        if self.log:
            self.log.write(row)

    def _announce(self) -> None:
        devices, config = self.trainer.mesh.devices, self.config.train
        logger.info("%s%s", describe_derived(self.config), anchor_fit(self.config, self.setup.train).summary())
        logger.info(
            "Training in %s: %d steps (%d an epoch) of %d images, at a peak rate of %g, in %s on %d × %s. "
            "Canvases: %s.",
            *(self.folder, self.plan.steps, self.plan.steps_per_epoch, config.batch_size, config.peak_rate),
            *(np.dtype(self.trainer.network.compute.dtype), devices.size, devices[0].device_kind),
            ", ".join(f"{height}×{width}" for height, width in self.plan.canvases),
        )
        if config.batch_size % (shares := devices.size * config.accumulate):
            logger.warning("train.batch_size is no multiple of %d (devices × turns), so some work is padding.", shares)
