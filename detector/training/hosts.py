"""Training on several hosts. Nothing here touches the network until `join` is called."""

import logging
import os
import re

import jax
import numpy as np
from jax.experimental import multihost_utils

from detector import runtime
from detector.errors import ConfigError

_PATIENCE_SECONDS = 60  # how long a host may be silent before the others give up


def join(coordinator: str | None = None, processes: int | None = None, process_id: int | None = None) -> None:
    """Joins the processes of one run: by the three arguments, or without them by Slurm's variables."""
    given = [value is not None for value in (coordinator, processes, process_id)]
    has_port = re.fullmatch(r".+:\d+", coordinator or "")
    if any(given) and not (all(given) and has_port and 0 <= (process_id or 0) < (processes or 0)):
        raise ConfigError("Give all of --coordinator=HOST:PORT, --processes=N and --process-id, from 0 to N - 1.")
    if not any(given) and "SLURM_STEP_NODELIST" not in os.environ:
        raise ConfigError("--slurm needs a job step: start the command with srun.")
    jax.config.update("jax_enable_preemption_service", False)  # it would take SIGTERM, which the loop handles
    jax.distributed.initialize(
        coordinator,
        processes,
        process_id,
        cluster_detection_method="deactivate" if coordinator else "slurm",
        coordinator_bind_address=coordinator,
        heartbeat_timeout_seconds=_PATIENCE_SECONDS,
    )
    if jax.process_count() > 1 and runtime.on_cpu():
        # Only process 0 fills the cache, and a collective hangs between a cached program and a newly compiled one.
        jax.config.update("jax_enable_compilation_cache", False)
    if not is_first():
        logging.getLogger("detector").setLevel(logging.ERROR)


def is_first() -> bool:
    """The first host writes the record and the logs."""
    return jax.process_index() == 0


def largest(*values: int) -> list[int]:
    """Each value's maximum over the hosts. Every host must call this at the same point, so it is a barrier too."""
    if jax.process_count() == 1:
        return list(values)
    return multihost_utils.process_allgather(np.array(values, np.int32)).max(axis=0).tolist()
