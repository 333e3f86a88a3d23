"""The machine: precision, compiler options, the compilation cache, and the mesh of devices."""

import hashlib
import os
import platform
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from detector.allocator import Allocator
from detector.config import RuntimeConfig
from detector.errors import RunError

DATA_AXIS = "data"
SHARDED = PartitionSpec(DATA_AXIS)
REPLICATED = PartitionSpec()

_ALLOCATOR = Allocator()  # on import, since any first use of JAX starts its threads


@dataclass(frozen=True)
class Compute:
    """How layers do their arithmetic. It changes rounding, speed and memory, and never the weights' names or shapes."""

    dtype: Any = jnp.float32
    fast_cpu: bool = False
    remat: bool = False

    @property
    def precision(self) -> jax.lax.Precision | None:
        """float32 means float32: a GPU would otherwise multiply in TF32."""
        return jax.lax.Precision.HIGHEST if self.dtype == jnp.float32 and not self.fast_cpu else None


@cache
def cpu_features() -> frozenset[str]:
    """The CPU's flags, where the system lists them."""
    listing = Path("/proc/cpuinfo")
    flags = re.search(r"^(?:flags|Features)\s*:(.*)$", listing.read_text(), re.M) if listing.exists() else None
    return frozenset(flags[1].split() if flags else ())


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def _has_onednn() -> bool:
    return platform.machine() == "x86_64"


def _has_bfloat16(config: RuntimeConfig) -> bool:
    if on_cpu():  # without oneDNN, XLA widens bfloat16 convolutions to float32
        return config.fast_cpu and _has_onednn() and bool(cpu_features() & {"amx_bf16", "avx512_bf16"})
    capability = re.match(r"\d+", getattr(jax.local_devices()[0], "compute_capability", ""))
    return capability is None or int(capability[0]) >= 8  # NVIDIA's cards have it from Ampere on


def choose_compute(config: RuntimeConfig, *, remat: bool = False) -> Compute:
    half = config.precision == "bfloat16" or (config.precision == "auto" and _has_bfloat16(config))
    return Compute(jnp.bfloat16 if half else jnp.float32, config.fast_cpu and on_cpu(), remat)


def compile_for(config: RuntimeConfig, function: Callable[..., Any], **jit_arguments: Any) -> Any:
    """`jax.jit` with this machine's compiler options."""
    compute = choose_compute(config)
    options: dict[str, Any] = {}
    if compute.fast_cpu:
        options["xla_cpu_scheduler_type"] = "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"
    if compute.fast_cpu and "avx512f" in cpu_features():
        options["xla_cpu_prefer_vector_width"] = 512
    if compute.fast_cpu and compute.dtype == jnp.bfloat16 and _has_onednn():
        options |= {"xla_cpu_use_onednn": True, "xla_cpu_experimental_onednn_custom_call": True}
        # oneDNN's scratch space is compiled for a number of threads, and with more the program aborts. The cache's
        # key lacks that number, so it goes into an option that changes nothing else (the default is 32).
        threads = max(len(os.sched_getaffinity(0)), jax.local_device_count())
        options["xla_cpu_parallel_codegen_split_count"] = 32 + threads
    if config.deterministic and jax.default_backend() == "gpu":
        options["xla_gpu_deterministic_ops"] = True
    return jax.jit(function, compiler_options=options, **jit_arguments)


@cache
def cache_compilations() -> None:
    """Turns on the compilation cache, unless JAX already has one."""
    if jax.config.jax_compilation_cache_dir is None:  # type: ignore[attr-defined]
        # Machines may share a home folder, and code built for one CPU can crash another.
        cpu = hashlib.sha256(" ".join(sorted(cpu_features())).encode()).hexdigest()[:8]
        jax.config.update("jax_compilation_cache_dir", str(Path.home() / ".cache" / "detector" / f"xla-{cpu}"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)


def make_mesh(devices: Sequence[jax.Device] | None = None) -> Mesh:
    """One axis, along which a batch is split. By default it spans every device of every host."""
    return Mesh(np.array(devices or jax.devices()), (DATA_AXIS,))


def replicate(tree: Any, mesh: Mesh) -> Any:
    """Puts a copy on each device. Every host must hold the same values."""
    return _place(tree, NamedSharding(mesh, REPLICATED))


def shard(tree: Any, mesh: Mesh) -> Any:
    """Splits this host's share of a batch over its devices."""
    _ALLOCATOR.trim_if_grown()  # every run and every evaluation passes here, once a batch
    return _place(tree, NamedSharding(mesh, SHARDED))


def _place(tree: Any, sharding: NamedSharding) -> Any:
    if sharding.is_fully_addressable:
        return jax.device_put(tree, sharding)
    return jax.tree.map(lambda leaf: jax.make_array_from_process_local_data(sharding, np.asarray(leaf)), tree)


def local_copy(tree: Any) -> Any:
    """This host's own copy of replicated arrays."""
    return jax.tree.map(lambda leaf: leaf.addressable_data(0), tree)


@contextmanager
def explaining_memory(cure: str) -> Iterator[None]:
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if "RESOURCE_EXHAUSTED" not in str(error) and "out of memory" not in str(error).lower():
            raise
        raise RunError(f"The device ran out of memory. {cure}") from error
