"""A run folder's files, and the reading of them. Reading executes nothing that is stored."""

import json
import logging
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from detector.config import Config
from detector.config.keys import from_keys, to_json
from detector.errors import ConfigError, RunError
from detector.weights.orbax_import import import_orbax

logger = logging.getLogger(__name__)

FORMAT = 1
RECORD, METRICS, LOG, CHECKPOINTS, TENSORBOARD = "run.json", "metrics.json", "log.jsonl", "checkpoints", "tensorboard"
BEST_BY = "eval/voc12"

Parts = dict[str, dict[str, Any]]
"""A checkpoint: named arrays under "weights", "optimizer" and, if there is one, "average"."""


def describe_model(config: Config, class_names: Sequence[str]) -> dict[str, Any]:
    """What a run's record and an exported model both hold."""
    return {"format": FORMAT, "class_names": list(class_names), "config": to_json(config)}


def parse_record(text: str | bytes, origin: Path) -> tuple[Config, tuple[str, ...], dict[str, Any]]:
    try:
        record = json.loads(text)
        if record["format"] > FORMAT:
            raise RunError(f"{origin} has format {record['format']}, and this version reads up to {FORMAT}: upgrade.")
        return from_keys(record["config"]), tuple(record["class_names"]), record
    except (ValueError, KeyError, TypeError, AttributeError, ConfigError) as error:
        raise RunError(f"{origin} is damaged, or is not a detector's: {type(error).__name__}: {error}") from None


def read_record(folder: Path) -> tuple[Config, tuple[str, ...], dict[str, Any]]:
    return parse_record((folder / RECORD).read_bytes(), folder / RECORD)


def read_log(folder: Path) -> list[dict[str, Any]]:
    """Its whole rows: a killed run may leave half of one."""
    rows = []
    for line in (folder / LOG).read_bytes().splitlines() if (folder / LOG).exists() else ():
        try:
            rows.append(json.loads(line))
        except ValueError:
            continue
    return rows


def checkpoint_steps(folder: Path) -> list[int]:
    """Oldest first. A checkpoint has a number for a name only once it is complete."""
    return sorted(int(path.name) for path in (folder / CHECKPOINTS).glob("*") if path.name.isdecimal())


def best_step(folder: Path) -> int | None:
    steps = set(checkpoint_steps(folder))
    scores = {
        row["step"]: row[BEST_BY] for row in read_log(folder) if row.get(BEST_BY) is not None and row["step"] in steps
    }
    return max(scores, key=scores.__getitem__, default=None)


def checksum(arrays: Mapping[str, Any]) -> int:
    total = 0
    for name in sorted(arrays):
        total = zlib.crc32(np.ascontiguousarray(arrays[name]).view(np.uint8).data, total)
    return total


def read_checkpoint(folder: Path, steps: Sequence[int], *, skip: str = "") -> tuple[int, Parts]:
    """The last of `steps` that is whole, without the part named by `skip`."""
    for step in reversed(steps):
        try:
            return step, dict(_read_parts((folder / CHECKPOINTS / str(step)).resolve(), skip))
        except MemoryError:
            raise
        except Exception as error:  # Orbax and TensorStore report damage with many types.
            cause = f"{type(error).__name__}: {str(error)[:120]}"
            logger.warning(
                "Checkpoint %d in %s is damaged (%s). It is kept, and the one before is tried.", step, folder, cause
            )
    raise RunError(f"{folder} has no {'whole ' * bool(steps)}checkpoint. Train it, or use another folder.")


def _read_parts(path: Path, skip: str) -> Iterator[tuple[str, dict[str, Any]]]:
    ocp = import_orbax()
    # Each host reads for itself, so none waits at a barrier for the others.
    host = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=host, active_processes={host})
    with ocp.Checkpointer(
        ocp.PyTreeCheckpointHandler(multiprocessing_options=alone), multiprocessing_options=alone
    ) as reader:
        metadata = reader.metadata(path)
        wanted = {part: names for part, names in metadata.item_metadata.tree.items() if part != skip}
        as_numpy = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), wanted)
        parts = reader.restore(path, ocp.args.PyTreeRestore(wanted, restore_args=as_numpy, partial_restore=True))
    for part in metadata.custom_metadata["checksums"].keys() - {skip}:
        if checksum(parts[part]) != metadata.custom_metadata["checksums"][part]:
            raise ValueError(f"the checksum of its {part} is wrong")
        yield part, parts[part]
