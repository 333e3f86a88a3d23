"""Deciding a data set's classes by name."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from detector.data.dataset import Dataset
from detector.data.sources.source import class_name
from detector.errors import DataError


def listed_names(classes: Sequence[str]) -> list[str]:
    """The user's `data.classes`, checked."""
    if isinstance(classes, str) or not all(isinstance(name, str) and name.strip() for name in classes):
        raise DataError(f"data.classes must be a list of names, such as ['cat', 'dog'], not {classes!r}.")
    names = [class_name(name) for name in classes]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(f"data.classes lists {quoted(repeated)} more than once. List each class once.")
    return names


def select_classes(dataset: Dataset, names: Sequence[str], notes: Counter[str]) -> Dataset:
    """Exactly the listed classes. A spelling that is not listed joins the one that differs from it only by case."""
    exact = {name: label for label, name in enumerate(names)}
    by_case = defaultdict(list)
    for name, label in exact.items():
        by_case[name.casefold()].append(label)
    new_labels = []
    for name, count in zip(dataset.class_names, dataset.class_counts.tolist(), strict=True):
        candidates = [exact[name]] if name in exact else by_case[name.casefold()]
        if len(candidates) > 1:
            raise DataError(
                f"The class {name!r} could be any of {quoted([names[label] for label in candidates])} in "
                "data.classes. List it too, or correct the labels."
            )
        new_labels.append(candidates[0] if candidates else -1)
        if not candidates:
            notes[f"objects of the class {name!r}, left out as data.classes lacks it"] += count
    return dataset.relabelled(names, new_labels)


def refuse_mixed_case(datasets: Sequence[Dataset]) -> None:
    """Objects whose class names differ only by case may be of one class or of two."""
    spellings: dict[str, dict[str, Dataset]] = defaultdict(dict)
    for dataset in datasets:
        for name in names_in_use(dataset):
            spellings[name.casefold()].setdefault(name, dataset)
    mixed = [
        " and ".join(f"{name!r} (first on {_first_file(dataset, name)})" for name, dataset in found.items())
        for found in spellings.values()
        if len(found) > 1
    ]
    if mixed:
        raise DataError(
            f"Class names differ only by case: {'; '.join(mixed[:8])}. Set data.classes to all your classes: "
            "list one spelling to make them one class, or both to keep them apart."
        )


def names_in_use(dataset: Dataset) -> list[str]:
    return [name for name, count in zip(dataset.class_names, dataset.class_counts, strict=True) if count]


def quoted(names: Sequence[str], most: int = 20) -> str:
    return ", ".join(map(repr, names[:most])) + (f" and {len(names) - most} more" if names[most:] else "")


def _first_file(dataset: Dataset, name: str) -> str:
    label = dataset.class_names.index(name)
    return next(example.file_name for example in dataset if label in example.labels)
