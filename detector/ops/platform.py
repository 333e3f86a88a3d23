"""One implementation, with the block size that suits the device."""

from collections.abc import Callable

from jax import lax


def by_platform[T](run: Callable[[int], T], *, cpu: int, accelerator: int) -> T:
    """Calls `run` with a size chosen when the program is lowered.

    A CPU wants blocks that fit its cache. On a GPU each loop turn costs a launch, so it wants few and large ones.
    """
    return lax.platform_dependent(cpu=lambda: run(cpu), default=lambda: run(accelerator))
