"""Orbax, imported when first needed, because that is slow."""

import logging
import sys
from functools import cache
from typing import Any


@cache
def import_orbax() -> Any:
    """`orbax.checkpoint`. It raises its failures, and also prints hundreds of lines that would bury our message."""
    import orbax.checkpoint

    report = sys.unraisablehook

    def report_others(event: Any) -> None:
        # After one array fails, each of the others finds its event loop closed.
        if event.object is not None or str(event.exc_value) != "Event loop is closed":
            report(event)

    sys.unraisablehook = report_others
    logging.getLogger("absl").addFilter(lambda record: not (record.exc_info and "orbax" in record.pathname))
    logging.getLogger("asyncio").addFilter(lambda record: "OCDBT database" not in str(record.exc_info))
    return orbax.checkpoint
