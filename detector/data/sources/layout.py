"""How people lay out folders of images and labels, and which image a label file belongs to."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path, PurePosixPath, PureWindowsPath

from detector.data.files import exists, subfolders
from detector.data.images import IMAGE_SUFFIXES
from detector.errors import DataError

IMAGE_FOLDERS = frozenset({"images", "image", "jpegimages", "pngimages", "imgs", "img", "photos", "pictures"})
LABEL_FOLDERS = frozenset({"labels", "label", "annotations", "annotation", "annots", "anns", "ann", "xmls", "xml"})
_ROLES = IMAGE_FOLDERS | LABEL_FOLDERS


def folded(name: str) -> str:
    """A file name as Windows and macOS compare it."""
    return unicodedata.normalize("NFC", name).casefold()


def portable(written: str) -> str:
    """A path from a label file, which may have been written on Windows."""
    return written.strip().replace("\\", "/")


def twin_folders(folder: Path, own: frozenset[str], other: frozenset[str]) -> list[Path]:
    """The folders that mirror this one, as labels/train mirrors images/train."""
    for ancestor in (folder, *folder.parents):
        if ancestor.name.lower() in own:
            siblings = [path for path in subfolders(ancestor.parent) if path.name.lower() in other]
            return [twin for path in siblings if (twin := path / folder.relative_to(ancestor)).is_dir()]
    return []


def locate(written: str, bases: Iterable[Path]) -> Path | None:
    """A path from a list or a data.yaml, which may still begin as it did on the machine that wrote it."""
    path = Path(portable(written))
    is_foreign = bool(PureWindowsPath(written).anchor)
    for base in bases:
        for start in range(max(1, len(path.parts))):
            if exists(candidate := base.joinpath(*path.parts[start:])):
                return candidate
            # Roboflow writes ../train/images for train/images, and Darknet begins every path with data/.
            if not is_foreign and path.parts[start : start + 1] not in [("..",), ("data",), (base.name,)]:
                break
    return None


class FileIndex:
    """Finds the file with a given stem that lies nearest to a label or an image."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._paths: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        for path in paths:
            for key in _keys(path.parent, path.stem):
                self._paths[key].append(path)

    def find(self, folder: Path, stem: str, *, anywhere: bool = True, suffix: str = "") -> Path | None:
        """Looks in `folder`, then in folders that mirror it, then anywhere. `suffix` decides between equals."""
        keys = _keys(folder, stem)
        found = next((self._paths[key] for key in (keys if anywhere else keys[:2]) if key in self._paths), [])
        if len(found) > 1:
            found = [path for path in found if path.stem == stem] or found
            found = [path for path in found if path.suffix.lower() == suffix.lower()] or found
        if len(found) > 1:
            raise DataError(
                f"{folder / stem}: both {found[0]} and {found[1]} could belong to this name. Rename or remove one."
            )
        return found[0] if found else None

    def find_for(self, label: Path, claimed: str, *, anywhere: bool = True) -> Path | None:
        """The image with the label file's own name. The name that it claims goes stale, so it only breaks ties."""
        image = self.find(label.parent, label.stem, anywhere=anywhere, suffix=PurePosixPath(claimed).suffix)
        if image is None and (doubled := Path(label.stem)).suffix.lower() in IMAGE_SUFFIXES:  # a.jpg.xml
            return self.find(label.parent, doubled.stem, anywhere=anywhere, suffix=doubled.suffix)
        return image


def _keys(folder: Path, stem: str) -> list[tuple[str, ...]]:
    stem = folded(stem)
    return [("beside", str(folder), stem), ("mirrored", _without_roles(str(folder)), stem), ("anywhere", stem)]


@lru_cache(maxsize=1024)
def _without_roles(folder: str) -> str:
    return "/".join(part for part in Path(folder).parts if part.lower() not in _ROLES)


def name_under(root: Path, file: Path) -> str:
    """A file's name within its data set, with the folders that tell it from its namesakes."""
    depth = len(root.parts)
    folders = file.parts[depth:-1] if file.parts[:depth] == root.parts else ()
    return "/".join([*(part for part in folders if part.lower() not in _ROLES), file.name])
