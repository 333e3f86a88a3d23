"""Makes glibc keep a program's working memory between calls. A step on a CPU would otherwise fault it in again."""

import ctypes
import platform
from importlib.util import find_spec

import jax

_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX, _LARGEST_FAST_BIN = -1, -4, -8, 1  # mallopt's options
_GROWTH_BETWEEN_TRIMS = 64 << 20


class Allocator:
    def __init__(self) -> None:
        """Make it before JAX starts its threads: one with a heap of its own cannot keep a large block."""
        for_accelerator = find_spec("jax_plugins") and jax.config.jax_platforms != "cpu"  # type: ignore[attr-defined]
        self._libc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" and not for_accelerator else None
        self._trimmed_at = 0
        if self._libc:
            self._libc.sbrk.restype = ctypes.c_size_t
            # Scraps held by a worker thread or a fast bin split the kept block, and the heap then grows by another.
            jax.config.update("jax_cpu_enable_async_dispatch", False)
            for option, value in ((_ARENA_MAX, 1), (_TRIM_THRESHOLD, -1), (_MMAP_MAX, 0), (_LARGEST_FAST_BIN, 0)):
                self._libc.mallopt(option, value)

    def trim_if_grown(self) -> None:
        """Growth leaves the old block behind, so its pages go back to the system."""
        if self._libc and (end := self._libc.sbrk(0)) > self._trimmed_at + _GROWTH_BETWEEN_TRIMS:
            self._trimmed_at = end
            self._libc.malloc_trim(0)
