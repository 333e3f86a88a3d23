"""A folder of images, with VOC XML or YOLO text beside them or in sibling folders."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from detector.data.faults import Faults
from detector.data.files import list_files, subfolders
from detector.data.images import IMAGE_SUFFIXES
from detector.data.sources.coco import read_coco
from detector.data.sources.layout import IMAGE_FOLDERS, LABEL_FOLDERS, FileIndex, folded, twin_folders
from detector.data.sources.source import Source
from detector.data.sources.voc import attach_image, name_after_label, read_voc_xml
from detector.data.sources.yolo import read_yolo
from detector.errors import DataError

_LABEL_SUFFIXES = frozenset({".xml", ".txt"})
_ORPHANS = "label files without an image, left out"


def read_folder(folder: Path, classes: Sequence[str], faults: Faults, *, need_images: bool) -> Source:
    files = list_files(folder)
    images = _with_suffix(files, IMAGE_SUFFIXES) or _from_twins(folder, LABEL_FOLDERS, IMAGE_FOLDERS, IMAGE_SUFFIXES)
    stems = {folded(name) for image in images for name in (image.stem, image.name)}
    labels = _with_suffix(files, _LABEL_SUFFIXES)
    if not any(folded(label.stem) in stems for label in labels):
        labels = _from_twins(folder, IMAGE_FOLDERS, LABEL_FOLDERS, _LABEL_SUFFIXES) or labels
    xml, text = _with_suffix(labels, {".xml"}), _with_suffix(labels, {".txt"})
    xml_stems, text_stems = ({folded(label.stem) for label in kind} & stems for kind in (xml, text))

    if text_stems - xml_stems and xml_stems - text_stems:
        raise DataError(
            f"{folder}: some images have only VOC XML ({min(xml_stems - text_stems)}) and some only YOLO text "
            f"({min(text_stems - xml_stems)}). Save all in one format, or put them in two folders and list both."
        )
    if text_stems - xml_stems:
        return _read_text_labels(folder, images, text, classes, faults)
    documents = _with_suffix(files, {".json"})
    if xml_stems or (xml and not documents):
        # Other programs' XML may lie about. It is a fault only under an image's name, or if there is nothing else.
        strays = {label for label in xml if xml_stems and folded(label.stem) not in stems}
        return _read_xml_labels(folder, images, xml, strays, faults, need_images=need_images)
    if len(documents) == 1:
        return read_coco(documents[0], faults, need_images=need_images)
    raise DataError(f"{folder}: {_what_is_missing(folder, images, text, documents)}")


def _read_xml_labels(
    folder: Path, images: list[Path], labels: list[Path], strays: set[Path], faults: Faults, *, need_images: bool
) -> Source:
    entries = {}
    for label in labels:
        with suppress(DataError) if label in strays else faults.gathered():
            entries[label] = read_voc_xml(label)
    source = Source()
    if not images and not need_images:
        for label, entry in entries.items():
            name_after_label(entry, label, folder)
        return Source(list(entries.values()))
    owners = _pair({label: entry.file_name for label, entry in entries.items()}, images, faults)
    for image, label in owners.items():
        attach_image(entries[label], image, folder, source.notes)
        source.entries.append(entries[label])
    if entries and not owners:
        faults.add(
            f"{folder}: no XML file, such as {labels[0].name}, has an image of its name. "
            "Put the images beside them, or in a sibling folder named images or JPEGImages."
        )
    source.notes[_ORPHANS] += len(labels) - len(owners)
    source.notes["images without a label file, left out"] += len(images) - len(owners)
    return source


def _read_text_labels(
    folder: Path, images: list[Path], labels: list[Path], classes: Sequence[str], faults: Faults
) -> Source:
    owners = _pair(dict.fromkeys(labels, ""), images, faults)
    source = read_yolo({image: owners.get(image) for image in images}, folder, faults, classes=classes)
    label_folders = {label.parent for label in owners.values()}
    among_labels = [label for label in labels if label.parent in label_folders and label.stem.lower() != "classes"]
    source.notes[_ORPHANS] += len(set(among_labels) - set(owners.values()))
    return source


def _pair(claims: Mapping[Path, str], images: list[Path], faults: Faults) -> dict[Path, Path]:
    """Each image's label file. `claims` gives the file name, if any, that each label file says it belongs to."""
    index = FileIndex(images)
    owners: dict[Path, Path] = {}

    def take(labels: list[Path], *, anywhere: bool) -> None:
        settled = set(owners)
        for label in labels:
            with faults.gathered():
                image = index.find_for(label, claims[label], anywhere=anywhere)
                if image and image not in settled and owners.setdefault(image, label) != label:
                    raise DataError(f"{image}: both {owners[image]} and {label} label it. Remove one.")

    take(list(claims), anywhere=False)
    # Only a folder of labels that has no images near it looks further: splits often share their file names.
    served = {label.parent for label in owners.values()}
    take([label for label in claims if label.parent not in served], anywhere=True)
    # A label file that is named unlike any image may still name one.
    for label in sorted(claims.keys() - set(owners.values())):
        claimed = PurePosixPath(claims[label])
        if image := index.find(label.parent, claimed.stem, anywhere=False, suffix=claimed.suffix):
            owners.setdefault(image, label)
    return {image: owners[image] for image in images if image in owners}


def _what_is_missing(folder: Path, images: list[Path], text: list[Path], documents: list[Path]) -> str:
    if documents:
        examples = ", ".join(str(path.relative_to(folder)) for path in documents[:3])
        return (
            f"it holds {len(documents)} JSON files ({examples}). Name the one COCO file to read, "
            "or export the labels as COCO, PASCAL VOC or YOLO."
        )
    if not images:
        return "it holds no images. " + ("Put them beside the label files." if text else "Check the path.")
    nearby = [path for path in subfolders(folder.parent) if path.name.lower() in LABEL_FOLDERS]
    return (
        f"none of its {len(images):,} images has a VOC .xml or YOLO .txt file of the same name. "
        f"Name a folder that holds both images and labels, or a COCO .json file{f' in {nearby[0]}' if nearby else ''}."
    )


def _with_suffix(files: Sequence[Path], suffixes: frozenset[str] | set[str]) -> list[Path]:
    return [file for file in files if file.suffix.lower() in suffixes]


def _from_twins(folder: Path, own: frozenset[str], other: frozenset[str], suffixes: frozenset[str]) -> list[Path]:
    return _with_suffix([file for twin in twin_folders(folder, own, other) for file in list_files(twin)], suffixes)
