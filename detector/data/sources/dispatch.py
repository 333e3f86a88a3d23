"""Which reader a SPLIT names."""

import difflib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from detector.data.faults import Faults
from detector.data.files import exists
from detector.data.sources.coco import read_coco
from detector.data.sources.folder import read_folder
from detector.data.sources.public import PUBLIC_SETS, fetch_public
from detector.data.sources.source import Source
from detector.data.sources.tfds import read_tfds
from detector.data.sources.voc import read_voc_list
from detector.data.sources.yolo import read_yolo_list, read_yolo_yaml
from detector.errors import DataError

YAML_SPLIT = re.compile(r"(.+\.ya?ml)(?::([^:/\\]*))?", re.IGNORECASE)  # the file, and the name of a split in it
_FORMS = (
    "A SPLIT is a folder of labelled images, a list such as ImageSets/Main/train.txt, a COCO .json, data.yaml:train, "
    "voc2007:trainval, voc2012:val, coco2017:train, tfds:NAME:SPLIT or shapes:train."
)


def read_source(split: str, faults: Faults, *, home: Path, classes: Sequence[str], need_images: bool) -> Source:
    """`home` is the data folder, which holds the public sets."""
    prefix, colon, rest = split.partition(":")
    if colon and prefix == "tfds":
        return read_tfds(rest, home)
    if prefix in PUBLIC_SETS and (colon or not exists(Path(split))):
        split = str(fetch_public(prefix, rest, home, need_images=need_images))
    if yolo := YAML_SPLIT.fullmatch(split):
        return read_yolo_yaml(_existing(yolo[1]), yolo[2] or "", faults)

    path = _existing(split)
    if path.is_dir():
        return read_folder(path, classes, faults, need_images=need_images)
    if path.suffix.lower() == ".json":
        return read_coco(path, faults, need_images=need_images)
    if path.suffix.lower() != ".txt":
        raise DataError(f"{split}: this kind of file is not a data set; if it is an archive, unpack it. {_FORMS}")
    if root := _voc_root(path):
        return read_voc_list(path, root, faults, need_images=need_images)
    return read_yolo_list(path, classes, faults)


def _existing(written: str) -> Path:
    # Absolute, for workers with another working folder; not resolved, as a link's siblings are the ones meant.
    path = Path(os.path.abspath(os.path.expanduser(written)))  # noqa: PTH100, PTH111
    if exists(path):
        return path
    siblings = [sibling.name for sibling in path.parent.glob("*")] if exists(path.parent) else []
    near = difflib.get_close_matches(path.name, siblings, n=1)
    hint = f"Did you mean {Path(written).with_name(near[0])}?" if near else _FORMS
    raise DataError(f"{written}: there is no such file or folder. {hint}")


def _voc_root(path: Path) -> Path | None:
    """The tree that a list belongs to: the one above its ImageSets, or beside its Annotations."""
    for folder in path.parents[:2]:
        if folder.name.lower() == "imagesets":
            return folder.parent
    return path.parent if any(path.parent.glob("[Aa]nnotations/*.[xX][mM][lL]")) else None
