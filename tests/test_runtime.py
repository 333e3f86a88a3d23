import os
import subprocess
import sys

import jax.numpy as jnp
import pytest

from detector import runtime
from detector.config import RuntimeConfig

SCRIPT = """
import os, sys
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(sys.argv[1])])
from detector import config, runtime
import jax, jax.numpy as jnp, numpy as np
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
convolve = lambda x, k: jax.lax.conv_general_dilated(x, k, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
arrays = np.ones((1, 24, 24, 64), jnp.bfloat16), np.ones((3, 3, 64, 64), jnp.bfloat16)
print(np.array(runtime.compile_for(config.RuntimeConfig(), convolve)(*arrays), float).max())
"""


def test_a_program_cached_under_one_core_is_not_used_under_two(tmp_path):
    compute = runtime.choose_compute(RuntimeConfig())
    if not (compute.fast_cpu and compute.dtype == jnp.bfloat16):
        pytest.skip("needs a CPU with bfloat16")
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two cores")
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(tmp_path)}
    for cores in "12":
        assert float(subprocess.check_output([sys.executable, "-c", SCRIPT, cores], env=environment)) == 9 * 64
    assert len(list(tmp_path.glob("jit__lambda*-cache"))) == 2
