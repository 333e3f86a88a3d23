import platform
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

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


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc" or bool(find_spec("jax_plugins")), reason="needs glibc, no GPU")
def test_importing_the_runtime_is_enough_to_keep_working_memory():
    root = Path(__file__).parents[1]
    assert int(subprocess.check_output([sys.executable, "-c", FAULTS_OF_A_CALL], cwd=root)) < 1000  # of 24,000 pages
