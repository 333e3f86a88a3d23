"""Writes checkpoints in the background, restores them, and prunes old ones."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import jax

from detector import runtime
from detector.errors import RunError
from detector.training import hosts
from detector.training.step import Trainer, TrainState
from detector.weights import run_files
from detector.weights.fit import refuse_misfits, shapes_of
from detector.weights.orbax_import import import_orbax

_NEWEST_KEPT = 2  # one to fall back on


def _as_parts(state: TrainState) -> run_files.Parts:
    """Flat names, so that the format does not follow Flax's or Optax's classes."""
    moments = {
        jax.tree_util.keystr(path, simple=True, separator="."): value
        for path, value in jax.tree.leaves_with_path(state.optimizer)
    }
    parts = {"weights": state.frozen | state.params, "optimizer": moments, "average": state.average}
    return {name: arrays for name, arrays in parts.items() if arrays}


def restore(folder: Path, trainer: Trainer) -> TrainState:
    """From the newest whole checkpoint, onto any number of devices."""
    step, parts = run_files.read_checkpoint(folder, run_files.checkpoint_steps(folder))
    refuse_misfits(shapes_of(parts["weights"]), shapes_of(trainer.network.shapes), folder)
    state = trainer.new_state(parts["weights"])
    names = _as_parts(state)["optimizer"]
    refuse_misfits(shapes_of(parts["optimizer"]), shapes_of(names), f"the optimiser of {folder}")
    optimizer = jax.tree.unflatten(jax.tree.structure(state.optimizer), [parts["optimizer"][name] for name in names])
    average = state.average and parts.get("average", state.average)
    return runtime.replicate(state._replace(step=state.step + step, optimizer=optimizer, average=average), trainer.mesh)


class CheckpointWriter:
    """Orbax writes under a temporary name and renames when all is written, so a numbered folder is complete."""

    def __init__(self, folder: Path, step: int) -> None:
        """`step` is where the run starts. Later checkpoints are the damaged ones, which move aside for good."""
        self._folder, self._root = folder, (folder / run_files.CHECKPOINTS).resolve()
        self._pending: int | None = None
        if hosts.is_first():
            for later in (later for later in run_files.checkpoint_steps(folder) if later > step):
                names = (self._root / f"damaged-{later}{'+' * repeat}" for repeat in count())
                (self._root / str(later)).rename(next(name for name in names if not name.exists()))
            self._remove_unfinished()

    @cached_property
    def _orbax(self) -> Any:
        ocp = import_orbax()
        return ocp.AsyncCheckpointer(ocp.PyTreeCheckpointHandler(use_compression=False))

    def save(self, step: int, state: TrainState) -> None:
        """Returns once the arrays are copied."""
        self.finish()
        parts = _as_parts(state)
        checksums = {name: run_files.checksum(runtime.local_copy(arrays)) for name, arrays in parts.items()}
        self._pending = step
        with self._explaining_failure():
            self._orbax.save(self._root / str(step), parts, custom_metadata={"checksums": checksums})

    def finish(self) -> None:
        """Waits for the checkpoint being written. Only then are older ones pruned."""
        if self._pending is None:
            return
        with self._explaining_failure():
            self._orbax.wait_until_finished()
        self._pending = None
        if hosts.is_first():
            best = run_files.best_step(self._folder)
            for step in set(run_files.checkpoint_steps(self._folder)[:-_NEWEST_KEPT]) - {best}:
                (self._root / str(step)).rename(self._root / f"{step}.pruned")  # never half a checkpoint
            self._remove_unfinished()

    def check(self) -> None:
        """Raises if the write in the background has failed."""
        if self._pending is not None:
            with self._explaining_failure():
                self._orbax.check_for_errors()

    def _remove_unfinished(self) -> None:
        for path in [*self._root.glob("*.orbax-checkpoint-tmp*"), *self._root.glob("*.pruned")]:
            shutil.rmtree(path, ignore_errors=True)

    @contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, RuntimeError) as error:
            step, self._pending = self._pending, None
            self._remove_unfinished()
            cause = str(error).partition(" [")[0]  # TensorStore appends its whole state in brackets
            raise RunError(
                f"Checkpoint {step} could not be written to {self._root}: {cause}\n"
                "The earlier ones are untouched. If the disk is full, make room, and the same command resumes."
            ) from error
