"""Listing a user's folders and reading their text files."""

import io
import json
import os
from collections.abc import Iterator
from pathlib import Path

from detector.data.limits import MAX_LABEL_BYTES
from detector.errors import DataError

_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}


def list_files(folder: Path) -> list[Path]:
    """Every file under a folder, sorted, without hidden and system files. Links are followed, once each."""

    def refuse(error: OSError) -> None:
        raise DataError(f"{error.filename}: the folder cannot be listed ({error.strerror}). Check the path.")

    found, visited = [], set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        here = Path(parent)
        if (real := here.resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in _SYSTEM_FOLDERS)
        found += [here / name for name in sorted(names) if name[0] != "."]
    return found


def subfolders(folder: Path) -> list[Path]:
    """The folders directly in a folder; none if it is absent or closed to this user."""
    return sorted(path for path in folder.glob("*/") if not path.name.startswith("."))


def exists(path: Path) -> bool:
    """Unlike Path.exists, false for a name that is too long or closed to this user."""
    return os.path.exists(path)  # noqa: PTH110


def read_bytes(path: Path, limit: int = MAX_LABEL_BYTES) -> bytes:
    try:
        if (size := path.stat().st_size) > limit:
            raise DataError(
                f"{path}: its {size:,} bytes are over the limit of {limit // 2**20} MiB for such a file. "
                "Check that it is the right file, or divide it."
            )
        return path.read_bytes()
    except OSError as error:
        raise DataError(f"{path}: cannot be read ({error.strerror}). Check the path and its permissions.") from None


def read_text(path: Path, limit: int = MAX_LABEL_BYTES) -> str:
    content = read_bytes(path, limit)
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise DataError(f"{path}: byte {error.start} is not Unicode text. Save the file as UTF-8.") from None


def read_lines(path: Path, limit: int = MAX_LABEL_BYTES) -> Iterator[tuple[int, str]]:
    """The number and stripped text of each line that is not blank."""
    lines = enumerate(io.StringIO(read_text(path, limit), newline=None), start=1)
    return ((number, text) for number, line in lines if (text := line.strip()))
