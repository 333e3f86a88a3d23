import platform
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import jax.numpy as jnp
import pytest

from detector import runtime
from detector.config import RuntimeConfig

FAULTS_OF_A_CALL = """
import resource, jax, jax.numpy as jnp
import detector.runtime

program = jax.jit(lambda x: jax.lax.optimization_barrier(jnp.tile(x, 25_000)).sum())  # 100 MB
counts = []
for _ in range(8):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    program(jnp.ones(1000)).block_until_ready()
    counts.append(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
print(min(counts))
"""


@pytest.mark.skipif(
    platform.libc_ver()[0] != "glibc" or bool(find_spec("jax_plugins")), reason="needs glibc and no GPU"
)
def test_importing_the_runtime_is_enough_to_keep_working_memory():
    root = Path(__file__).parents[1]
    assert int(subprocess.check_output([sys.executable, "-c", FAULTS_OF_A_CALL], cwd=root)) < 1000  # of 24,000 pages


@pytest.mark.parametrize(
    ("flags", "onednn", "dtype"),
    [
        ({"avx2", "amx_bf16"}, True, jnp.bfloat16),
        ({"avx2", "avx512_bf16"}, True, jnp.bfloat16),
        ({"avx2"}, True, jnp.float32),
        ({"avx2", "amx_bf16"}, False, jnp.float32),
    ],
)
def test_precision_follows_the_cpu(monkeypatch, flags, onednn, dtype):
    monkeypatch.setattr(runtime, "on_cpu", lambda: True)
    monkeypatch.setattr(runtime, "cpu_features", lambda: frozenset(flags))
    monkeypatch.setattr(runtime, "_has_onednn", lambda: onednn)
    assert runtime.choose_compute(RuntimeConfig()) == runtime.Compute(dtype, fast_cpu=True)
    assert runtime.choose_compute(RuntimeConfig(precision="float32")).dtype == jnp.float32
    assert runtime.choose_compute(RuntimeConfig(fast_cpu=False)) == runtime.Compute(jnp.float32, fast_cpu=False)
