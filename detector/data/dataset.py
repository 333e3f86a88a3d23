"""A checked data set: what every reader ends in, and all that training and evaluation see."""

import hashlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8
from PIL import Image


@dataclass(frozen=True, slots=True, eq=False)
class Example:
    """One image and its objects. The pixels are read on demand."""

    name: str  # the file's stem
    image_id: int | str  # the source's own id, else the name; unique within a data set
    file_name: str
    height: int
    width: int
    boxes: Float[np.ndarray, "G 4"]
    labels: Int[np.ndarray, " G"]
    ignore: Bool[np.ndarray, " G"]  # difficult or crowd
    areas: Float[np.ndarray, " G"]  # COCO's `area` where given, else the box's
    open_image: Callable[[], Image.Image] = field(repr=False)
    signature: int = field(repr=False)  # equal for copies of one image
    written: Example | None = field(default=None, repr=False)  # before boxes were clipped or dropped, if any were

    def load_image(self) -> UInt8[np.ndarray, "H W 3"]:
        return np.array(self.open_image())

    def relabelled(self, new_labels: Int[np.ndarray, " K"]) -> Example:
        """With label k changed to `new_labels[k]`. Objects whose new label is -1 are left out."""
        labels = new_labels[self.labels]
        kept = labels >= 0
        return replace(
            self,
            boxes=self.boxes[kept],
            labels=labels[kept],
            ignore=self.ignore[kept],
            areas=self.areas[kept],
            written=self.written and self.written.relabelled(new_labels),
        )


class Dataset:
    """A sequence of examples, and the names that their labels index."""

    def __init__(
        self, examples: Iterable[Example], class_names: Sequence[str], category_ids: Sequence[int | str] | None = None
    ) -> None:
        self._examples = tuple(examples)
        self.class_names = tuple(class_names)
        self.category_ids = tuple(category_ids or range(1, len(class_names) + 1))

    def __len__(self) -> int:
        return len(self._examples)

    def __getitem__(self, index: int | np.integer) -> Example:
        return self._examples[index]

    def __iter__(self) -> Iterator[Example]:
        return iter(self._examples)

    def __repr__(self) -> str:
        return f"Dataset({len(self):,} images, {self.box_counts.sum():,} objects, {len(self.class_names)} classes)"

    @cached_property
    def sizes(self) -> Int[np.ndarray, "N 2"]:
        """Each image's (height, width)."""
        return np.array([(example.height, example.width) for example in self], int).reshape(-1, 2)

    @cached_property
    def box_counts(self) -> Int[np.ndarray, " N"]:
        return np.array([len(example.boxes) for example in self], int)

    @cached_property
    def class_counts(self) -> Int[np.ndarray, " K"]:
        """The number of objects of each class, ignored ones included."""
        labels = np.concatenate([np.zeros(0, int), *(example.labels for example in self)])
        return np.bincount(labels, minlength=len(self.class_names))

    def subset(self, indices: Iterable[int | np.integer]) -> Dataset:
        return Dataset((self[index] for index in indices), self.class_names, self.category_ids)

    def as_written(self) -> Dataset:
        """With the label files' own boxes, neither clipped nor dropped: the ground truth that other tools score."""
        return Dataset((example.written or example for example in self), self.class_names, self.category_ids)

    def with_classes(self, names: Sequence[str]) -> Dataset:
        """Labels index `names`, followed by this set's classes that `names` lacks."""
        joined = list(dict.fromkeys([*names, *self.class_names]))
        index = {name: label for label, name in enumerate(joined)}
        return self.relabelled(joined, [index[name] for name in self.class_names])

    def relabelled(self, class_names: Sequence[str], new_labels: Sequence[int]) -> Dataset:
        """With class k moved to `class_names[new_labels[k]]`, or left out where that is -1. Classes keep their ids."""
        table = np.array(new_labels, np.int32)
        unchanged = np.array_equal(table, np.arange(len(table)))
        examples = self._examples if unchanged else [example.relabelled(table) for example in self]
        ids = dict(zip(new_labels, self.category_ids, strict=True))
        unused = itertools.count(max((i for i in self.category_ids if isinstance(i, int)), default=0) + 1)
        return Dataset(examples, class_names, [ids[k] if k in ids else next(unused) for k in range(len(class_names))])

    def fingerprint(self) -> str:
        """Changes with the images, their order and their objects, but not with where or when they were saved."""
        digest = hashlib.sha256(repr(self.class_names).encode())
        for example in self:
            digest.update(repr((example.name, example.height, example.width, example.signature)).encode())
            digest.update(example.boxes.tobytes() + example.labels.tobytes() + example.ignore.tobytes())
        return digest.hexdigest()[:16]
