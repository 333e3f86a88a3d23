"""Turns SIGTERM and Ctrl-C into a request that the loop meets between steps."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class StopRequest:
    signal_number: int = 0


@contextmanager
def catching_signals() -> Iterator[StopRequest]:
    """A second Ctrl-C stops at once."""
    request = StopRequest()

    def note(number: int, _: object) -> None:
        if request.signal_number == number == signal.SIGINT:
            raise KeyboardInterrupt
        request.signal_number = number

    # Python lets only the main thread handle signals.
    numbers = (signal.SIGTERM, signal.SIGINT) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield request
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)
