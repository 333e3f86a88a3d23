"""Fetching an archive once, checking it, and unpacking it safely."""

import logging
import tarfile
import tempfile
import zipfile
from pathlib import Path
from typing import NamedTuple

from detector.errors import DataError

logger = logging.getLogger(__name__)


class Archive(NamedTuple):
    url: str
    sha256: str


def provide(wanted: Path, archive: Archive, home: Path, destination: Path) -> Path:
    """Makes `wanted` exist by unpacking the archive in `destination`. The archive is kept in, or taken from, `home`."""
    if wanted.exists():
        return wanted
    from filelock import FileLock

    file = home / archive.url.rpartition("/")[2]
    try:
        destination.mkdir(parents=True, exist_ok=True)
        with FileLock(home / ".download.lock"):  # the hosts of one run may share the folder
            if not wanted.exists():
                _fetch(archive, file)
                logger.info("Unpacking %s", file)
                unpack(file, destination, last=wanted)
    except OSError as error:
        raise DataError(
            f"{home}: the data folder cannot be written ({error}). Free some space, or set DETECTOR_DATA to another."
        ) from None
    if not wanted.exists():
        raise DataError(f"{file}: the archive does not hold {wanted.relative_to(destination)}. Remove it, and retry.")
    return wanted


def unpack(file: Path, destination: Path, *, last: Path) -> None:
    """`last` appears only when all else is in place, so an interrupted unpacking is never taken for a whole one."""
    with tempfile.TemporaryDirectory(dir=destination, prefix=".unpacking-") as staging:
        try:
            if file.suffix == ".zip":
                with zipfile.ZipFile(file) as zipped:
                    zipped.extractall(staging)  # which strips ".." and roots from the members' names
            else:
                with tarfile.open(file) as tarred:
                    tarred.extractall(staging, filter="data")  # which refuses what leads out of the folder
        except (tarfile.TarError, zipfile.BadZipFile) as error:
            raise DataError(f"{file}: the archive is damaged or unsafe ({error}). Remove it, and retry.") from None
        _merge(Path(staging), destination, last)


def _merge(new: Path, target: Path, last: Path) -> None:
    """VOC2007's two archives fill the same folders."""
    if not (new.is_dir() and target.is_dir()):
        new.replace(target)
        return
    for child in sorted(new.iterdir(), key=lambda child: last.is_relative_to(target / child.name)):
        _merge(child, target / child.name, last)


def _fetch(archive: Archive, file: Path) -> None:
    import pooch

    if file.exists():
        if pooch.file_hash(str(file)) != archive.sha256:
            raise DataError(f"{file}: its checksum is not that of {archive.url}. Remove it, and retry.")
        return
    try:
        pooch.retrieve(archive.url, f"sha256:{archive.sha256}", file.name, file.parent, progressbar=True)
    except ValueError:
        raise DataError(f"{archive.url}: the download has the wrong checksum, and was discarded. Retry.") from None
    except OSError as error:
        raise DataError(
            f"{archive.url} cannot be downloaded ({type(error).__name__}). Put {file.name}, or its unpacked content, "
            f"in {file.parent}, or set DETECTOR_DATA to a folder that has it."
        ) from None
