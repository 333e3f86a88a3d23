"""Checks where a command will write, before it does the work."""

from collections.abc import Iterable
from pathlib import Path

from detector.errors import ConfigError


def check_outputs(*, files: Iterable[Path] = (), folders: Iterable[Path] = (), inputs: Iterable[Path] = ()) -> None:
    """Refuses an output that is an input, that is another output, or that cannot be what it should."""
    taken = {path.resolve(): "an input of this command" for path in inputs}
    for path, kind in [*((file, "file") for file in files), *((folder, "folder") for folder in folders)]:
        real = path.resolve()
        if real in taken:
            raise ConfigError(f"{path} is {taken[real]}, and would be overwritten. Choose another output.")
        taken[real] = "named for two outputs"
        nearest = next(place for place in (real, *real.parents) if place.exists())
        found, needed = "folder" if nearest.is_dir() else "file", kind if nearest == real else "folder"
        if found != needed:
            raise ConfigError(f"The {kind} {path} cannot be written, since {nearest} is a {found}.")
