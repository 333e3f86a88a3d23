import sys

import jax
import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module", params=["cpu", "accelerator"])
def either_block_size(request):
    """Runs a test with each platform's block sizes, whatever this machine is."""
    users = [m for name, m in sys.modules.items() if name.startswith("detector.ops.") and hasattr(m, "by_platform")]
    with pytest.MonkeyPatch.context() as patch:
        for module in users:
            patch.setattr(module, "by_platform", lambda run, **sizes: run(sizes[request.param]))
        jax.clear_caches()
        yield
    jax.clear_caches()
