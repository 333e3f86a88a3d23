"""From a config's SPLITs to checked data sets: joined, aligned by class name, and summarised."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from detector.data.checks import check
from detector.data.classes import listed_names, names_in_use, quoted, refuse_mixed_case, select_classes
from detector.data.dataset import Dataset, Example
from detector.data.faults import Faults
from detector.data.sources.dispatch import read_source
from detector.data.sources.shapes import generate_shapes
from detector.errors import DataError

logger = logging.getLogger(__name__)

Split = str | os.PathLike[str]
_HOLDOUT_SEED = 2015  # not the run's seed, so that runs of different seeds share one evaluation set


def load_dataset(
    split: Split | Sequence[Split],
    *,
    classes: Sequence[str] | None = None,
    folder: Split | None = None,
    need_images: bool = True,
) -> Dataset:
    """Reads and checks one SPLIT, or several joined by class name. Raises DataError.

    `classes` fixes the names and their order. `folder` holds the public sets. Without `need_images`, the boxes are
    exactly the label files', and no image is looked at unless the format's coordinates are fractions of it.
    """
    splits = [os.fspath(part) for part in ([split] if isinstance(split, str | os.PathLike) else split)]
    if not splits or not all(part.strip() for part in splits):
        raise DataError("No data set is named. Give a SPLIT, such as a folder of labelled images or shapes:train.")
    names = listed_names(classes) if classes else []
    home = Path(folder or os.environ.get("DETECTOR_DATA") or "~/.cache/detector/data").expanduser()
    notes: Counter[str] = Counter()
    parts = [_load_part(part, names, home, need_images, notes) for part in splits]
    if not names:
        refuse_mixed_case(parts)
    dataset = _join(parts)

    title = " + ".join(splits)
    lines = [f"{title}: {len(dataset):,} images, {dataset.box_counts.sum():,} objects, {_classes(dataset)}"]
    logger.info("\n  ".join(lines + [f"{note}: {count:,}" for note, count in notes.items() if count]))
    if absent := sorted(set(names) - set(names_in_use(dataset))):
        logger.warning("%s has no object of %s, which data.classes lists.", title, quoted(absent))
    return dataset


def load_splits(
    train: Split | Sequence[Split],
    eval: Split | Sequence[Split] | None,
    *,
    classes: Sequence[str] | None = None,
    folder: Split | None = None,
    holdout: float = 0.1,
) -> tuple[Dataset, Dataset]:
    """The training and evaluation sets, with the same class names. Without `eval`, a share is held out."""
    training = load_dataset(train, classes=classes, folder=folder)
    if eval:
        evaluation = load_dataset(eval, classes=classes, folder=folder)
        if not classes:
            refuse_mixed_case([training, evaluation])
        evaluation = evaluation.with_classes(training.class_names)
        training = training.with_classes(evaluation.class_names)
    else:
        training, evaluation = _hold_out(training, holdout)

    if not any((~example.ignore).any() for example in training):
        raise DataError(
            f"{train}: the training images have no object to learn from. Check that the label files hold boxes, "
            "that not all are marked difficult or crowd, and that data.classes names their classes."
        )
    if untaught := sorted(set(names_in_use(evaluation)) - set(names_in_use(training))):
        logger.warning("Only the evaluation set has objects of %s: expect an AP of 0 there.", quoted(untaught))
    seen = {example.signature for example in training}
    if shared := sum(example.signature in seen for example in evaluation):
        logger.warning(
            "%d of the %d evaluation images are also in the training set, so the scores will be too high.",
            shared,
            len(evaluation),
        )
    return training, evaluation


def _load_part(split: str, names: list[str], home: Path, need_images: bool, notes: Counter[str]) -> Dataset:
    if split.startswith("shapes:"):
        dataset, has_own_ids = generate_shapes(split), False
    else:
        faults = Faults(split)
        source = read_source(split, faults, home=home, classes=names, need_images=need_images)
        dataset, has_own_ids = check(source, faults, need_images=need_images), bool(source.classes)
        notes.update(source.notes)
    if not len(dataset):
        raise DataError(f"{split}: it lists no images. Check that this is the right file, and that it is complete.")
    if not names:
        return dataset
    dataset = select_classes(dataset, names, notes)
    return dataset if has_own_ids else Dataset(dataset, names)


def _join(parts: Sequence[Dataset]) -> Dataset:
    """The first part decides the order and the ids of the classes that it has."""
    names = list(dict.fromkeys(name for part in parts for name in part.class_names))
    aligned = [part.with_classes(names) for part in parts]
    examples = _with_unique_ids([example for part in aligned for example in part])
    return Dataset(examples, names, aligned[0].category_ids)


def _with_unique_ids(examples: Sequence[Example]) -> list[Example]:
    """Images that share an id take their file's path as one, and a number after it if that is shared too."""
    uses = Counter(str(example.image_id) for example in examples)
    taken = {image_id for image_id, count in uses.items() if count == 1}
    repeats: Counter[str] = Counter()
    unique = []
    for example in examples:
        if uses[str(example.image_id)] > 1:
            image_id = path = str(PurePosixPath(example.file_name).with_name(example.name))
            while image_id in taken:
                repeats[path] += 1
                image_id = f"{path}~{repeats[path] + 1}"
            taken.add(image_id)
            written = example.written and replace(example.written, image_id=image_id)
            example = replace(example, image_id=image_id, written=written)
        unique.append(example)
    return unique


def _hold_out(dataset: Dataset, share: float) -> tuple[Dataset, Dataset]:
    """Copies of one image stay on one side."""
    signatures = list(dict.fromkeys(example.signature for example in dataset))
    if len(signatures) < 2 or not 0 < share < 1:
        raise DataError(
            f"A share of {share:g} cannot be held out from {len(signatures)} distinct image(s). "
            "Set data.eval; it may name the training set itself."
        )
    count = min(max(1, round(share * len(signatures))), len(signatures) - 1)
    chosen = {signatures[i] for i in np.random.RandomState(_HOLDOUT_SEED).permutation(len(signatures))[:count]}
    held = np.array([example.signature in chosen for example in dataset])
    logger.info("data.eval is not set: %d of the %d images are held out for evaluation.", held.sum(), len(dataset))
    return dataset.subset(np.flatnonzero(~held)), dataset.subset(np.flatnonzero(held))


def _classes(dataset: Dataset) -> str:
    count = len(dataset.class_names)
    return f"{count} {'class' if count == 1 else 'classes'} ({quoted(dataset.class_names, most=5)})"
