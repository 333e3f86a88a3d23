"""PASCAL VOC's XML, and a VOC tree with its lists in ImageSets."""

import re
from collections import Counter
from pathlib import Path, PurePosixPath

from lxml import etree

from detector.data.faults import Faults
from detector.data.files import list_files, read_bytes, read_lines, subfolders
from detector.data.images import IMAGE_SUFFIXES, find_images
from detector.data.limits import MAX_LIST_BYTES
from detector.data.sources.layout import IMAGE_FOLDERS, LABEL_FOLDERS, FileIndex, folded, name_under, portable
from detector.data.sources.source import Entry, Source, class_name
from detector.errors import DataError


def read_voc_list(path: Path, root: Path, faults: Faults, *, need_images: bool) -> Source:
    """The images that `path` lists, from the tree at `root`."""
    label_folders = [folder for folder in subfolders(root) if folder.name.lower() in LABEL_FOLDERS]
    image_folders = [folder for folder in subfolders(root) if folder.name.lower() in IMAGE_FOLDERS and need_images]
    labels = FileIndex(file for folder in label_folders for file in list_files(folder) if is_xml(file))
    images = FileIndex(file for folder in image_folders for file in find_images(folder))
    source, seen = Source(), set()
    for number, line in read_lines(path, MAX_LIST_BYTES):
        with faults.gathered():
            label = _listed_label(line, root, labels)
            if label is None:
                raise DataError(
                    f"{path}, line {number}: {line[:100]!r} has no XML file in {root / 'Annotations'}. "
                    "Add the file, or remove the line."
                )
            if label in seen:
                source.notes["repeated lines, read once"] += 1
                continue
            seen.add(label)
            entry = read_voc_xml(label)
            if not need_images:
                name_after_label(entry, label, root)
            elif image := images.find_for(label, entry.file_name):
                attach_image(entry, image, root, source.notes)
            else:
                raise DataError(
                    f"{path}, line {number}: {line!r} has no image in {root / 'JPEGImages'}. "
                    "Add the image, or remove the line."
                )
            source.entries.append(entry)
    return source


def is_xml(path: Path) -> bool:
    return path.suffix.lower() == ".xml"


def read_voc_xml(path: Path) -> Entry:
    """The entry has no image yet, and its `file_name` is what the XML claims."""
    root = _parse(path)
    claimed = PurePosixPath(portable(root.findtext("filename") or "")).name
    sides = ("height", "width")
    height, width = (_number(root.findtext(f"size/{side}", "").strip() or "0", side, path) for side in sides)
    entry = Entry(path, claimed, declared_size=(height, width))
    for number, element in enumerate(root.iter("object"), start=1):
        # Direct children only: a <part> has a name and a box of its own.
        name = class_name(element.findtext("name", ""))
        boxes = element.findall("bndbox")
        if not name or len(boxes) != 1:
            raise DataError(f"{path}: object {number} needs a <name> and one <bndbox>. Correct it, or remove it.")
        corners = {child.tag: child.text for child in boxes[0]}
        x0, y0, x1, y1 = (_number(corners.get(tag), tag, path) for tag in ("xmin", "ymin", "xmax", "ymax"))
        difficult = element.findtext("difficult", "").strip().lower() in ("1", "1.0", "true", "yes")
        entry.add(name, (x0 - 1, y0 - 1, x1, y1), ignore=difficult)  # VOC counts pixels from 1, ends included
    return entry


def attach_image(entry: Entry, image: Path, root: Path, notes: Counter[str]) -> None:
    if entry.file_name and folded(entry.file_name) not in (folded(image.name), folded(image.stem)):
        notes["XML files with a stale <filename>, matched by their own name"] += 1
    entry.image, entry.file_name = image, name_under(root, image)


def name_after_label(entry: Entry, label: Path, root: Path) -> None:
    """Names the image that is not looked for, as `attach_image` would."""
    name = Path(name_under(root, label)).with_suffix("")
    suffix = "" if name.suffix.lower() in IMAGE_SUFFIXES else PurePosixPath(entry.file_name).suffix or ".jpg"
    entry.file_name = name.as_posix() + suffix


def _listed_label(line: str, root: Path, labels: FileIndex) -> Path | None:
    """A line is a name, which may hold spaces and dots; or a file name; or a name and a flag, as in cat_train.txt."""
    line = portable(line)
    for spelling in (line, line.rpartition(".")[0], re.sub(r"\s+(-?1|0)$", "", line)):
        folder, _, stem = spelling.rpartition("/")
        if stem and (label := labels.find(root / folder, stem)):
            return label
    return None


def _parse(path: Path) -> etree._Element:
    # libxml2 refuses nesting deeper than 256 by itself.
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True)
    try:
        root = etree.fromstring(read_bytes(path).lstrip() or b"<annotation/>", parser)
    except etree.XMLSyntaxError as error:
        raise DataError(
            f"{path}: not well-formed XML, or past the limits on depth and entities ({error.msg}). "
            "Save it again from the labelling tool, as UTF-8."
        ) from None
    declarations = root.getroottree().docinfo.internalDTD
    if declarations is not None and declarations.entities():
        raise DataError(f"{path}: it declares XML entities, which are not read. Write their text in their place.")
    if root.tag != "annotation":
        raise DataError(
            f"{path}: it begins with <{root.tag}>, where PASCAL VOC has <annotation>. "
            "Export the labels as PASCAL VOC, COCO or YOLO."
        )
    return root


def _number(text: str | None, tag: str, path: Path) -> float:
    try:
        return float(text or "")
    except ValueError:
        found = f"holds {text[:40]!r}" if text else "is missing or empty"
        raise DataError(f"{path}: <{tag}> {found}. Write a number there, such as 12 or 12.5.") from None
