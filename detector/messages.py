"""Shows the package's messages and progress on standard error."""

import logging
import sys
from collections.abc import Iterable
from importlib.util import find_spec

from rich.console import Console
from rich.progress import track

console = Console(stderr=True)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # sys.stderr is looked up each time, because a live progress bar replaces it.
        print(("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage(), file=sys.stderr)


def show_messages() -> None:
    """Does nothing if the program has already set a level for the `detector` logger."""
    logger = logging.getLogger("detector")
    if logger.level == logging.NOTSET:
        logger.setLevel(logging.INFO)
        logger.addHandler(_Handler())
        logger.propagate = False


def is_live() -> bool:
    """Whether a progress bar can redraw itself. In a notebook that takes ipywidgets."""
    return find_spec("ipywidgets") is not None if console.is_jupyter else console.is_terminal


def with_progress[T](items: Iterable[T], description: str, total: int) -> Iterable[T]:
    return track(items, description, total=total, console=console, transient=True, disable=not is_live())
