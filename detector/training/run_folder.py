"""Keeps a run folder to one process, one config and one data set."""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from detector.config.keys import differences
from detector.errors import RunError
from detector.training.setup import Setup
from detector.weights import run_files
from detector.weights.run_files import CHECKPOINTS, LOG, METRICS, RECORD, TENSORBOARD
from detector.weights.starting import with_habits

logger = logging.getLogger(__name__)

# These change no result beyond rounding. Where the data lies is among them: its fingerprint speaks for it.
HARMLESS_KEYS = frozenset(
    {"name", "model.fixed_caps", "runtime.eval_batch_size"}
    | {f"data.{name}" for name in ("train", "eval", "folder", "workers")}
    | {
        f"train.{name}"
        for name in ("log_every", "eval_every", "checkpoint_every", "checkpoint_minutes", "accumulate", "remat")
    }
)
_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "grain", "numpy", "pillow")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system frees the lock when its process dies, so a killed run never blocks its own restart."""
    if folder.is_file():
        raise RunError(f"{folder} is a file, and a run needs a folder. Use another --workdir.")
    taken = [name for name in (CHECKPOINTS, LOG, METRICS, TENSORBOARD) if (folder / name).exists()]
    if (folder / RECORD).exists():
        run_files.read_record(folder)  # refuses another program's file of that name
    elif taken:
        raise RunError(f"{folder} holds {taken[0]} but no {RECORD}, so it is not a run of ours. Use another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise RunError(f"Another process is training in {folder}. Wait for it, or use another --workdir.") from None
    with lock:
        yield


def has_begun(folder: Path) -> bool:
    """A folder where no step was ever made holds nothing to protect."""
    log = folder / LOG
    return (folder / RECORD).exists() and (
        any((folder / CHECKPOINTS).glob("*")) or (log.exists() and log.stat().st_size > 0)
    )


def check_same_run(folder: Path, setup: Setup, allow_changes: bool) -> tuple[Setup, list[str]]:
    """The setup as it continues the folder's run, and what it changes. Changes are refused unless allowed."""
    stored, _, record = run_files.read_record(folder)
    if stored.model.weights == setup.config.model.weights:
        setup = setup._replace(config=with_habits(setup.config, stored))
    changed = differences(stored, setup.config)
    changes = [f"{key}: {old} → {new}" for key, (old, new) in changed.items() if key not in HARMLESS_KEYS]
    for name, now in _describe_data(setup).items():
        if now != (then := record["data"][name]):
            changes.append(f"the images or labels of data.{name}: {_summary(then)} → {_summary(now)}")
    if changes and not allow_changes:
        listed = "".join(f"\n  {change}" for change in changes)
        raise RunError(
            f"{folder} belongs to a run with another config or other data:{listed}\n"
            "Use another --workdir, or pass --allow-changes to go on from its checkpoint with these changes."
        )
    return setup, changes


def write_record(folder: Path, setup: Setup, step: int, changes: list[str]) -> None:
    versions = {library: version(library) for library in _LIBRARIES}
    earlier = []
    if has_begun(folder):
        before = run_files.read_record(folder)[2]
        earlier, then = before["changes"], before["versions"]
        if updates := [f"{name}: {then.get(name)} → {now}" for name, now in versions.items() if then.get(name) != now]:
            logger.warning("The run goes on under other libraries, so rounding may differ (%s).", ", ".join(updates))
        changes = changes + updates
    if changes and (folder / METRICS).exists():  # the figures of the run as it was
        (folder / METRICS).rename(folder / f"metrics-before-change-{len(earlier) + 1}.json")
    record = run_files.describe_model(setup.config, setup.train.class_names) | {
        "data": _describe_data(setup),
        "versions": versions,
        "changes": earlier + [{"step": step, "changes": changes}] * bool(changes),
    }
    write_json(folder / RECORD, record)


def write_json(path: Path, value: Any) -> None:
    write_whole(path, json.dumps(value, indent=1) + "\n")


def write_whole(path: Path, text: str) -> None:
    """The file holds its old text or its new one, wherever the process dies."""
    draft = path.with_name(f".{path.name}.draft")
    with draft.open("w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def _describe_data(setup: Setup) -> dict[str, dict[str, Any]]:
    return {
        name: {"images": len(dataset), "objects": int(dataset.box_counts.sum()), "fingerprint": dataset.fingerprint()}
        for name, dataset in (("train", setup.train), ("eval", setup.eval))
    }


def _summary(data: dict[str, Any]) -> str:
    return "{images} images and {objects} objects (fingerprint {fingerprint})".format(**data)
