"""Prepared TensorFlow Datasets with an `objects` feature, read without TensorFlow and without the network."""

import io
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np

from detector.data.files import subfolders
from detector.data.images import read_header
from detector.data.sources.source import Entry, Source, class_name
from detector.errors import DataError

# TFDS numbers COCO's 80 classes from 0; a results file needs COCO's own ids.
_COCO_IDS = [i for i in range(1, 91) if i not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]
_LENGTH_BYTES, _CHECKSUM_BYTES = 8, 4  # a TFRecord is a length, its checksum, the content, and its checksum


@dataclass(frozen=True, slots=True)
class _Record:
    """One example within a shard. It holds no open file, so threads and processes can share it."""

    shard: str
    position: int  # an index in an ArrayRecord file, a byte offset in a TFRecord file

    def __str__(self) -> str:
        return f"{self.shard}, record at {self.position}"

    def open(self, mode: Literal["rb"], /) -> IO[bytes]:
        return io.BytesIO(self.features()["image"].bytes_list.value[0])

    def features(self) -> Any:
        from google.protobuf.message import DecodeError
        from tensorflow_datasets.proto import tf_example_pb2

        try:
            return tf_example_pb2.Example.FromString(self._content()).features.feature
        except (DecodeError, OSError, RuntimeError, IndexError) as error:
            raise DataError(f"{self}: it cannot be read ({error}). Prepare the data set again.") from None

    def _content(self) -> bytes:
        if _is_array_record(self.shard):
            from array_record.python.array_record_module import ArrayRecordReader

            reader = ArrayRecordReader(self.shard, "readahead_buffer_size:0,max_parallelism:0")
            try:
                return reader.read([self.position])[0]
            finally:
                reader.close()
        with Path(self.shard).open("rb") as stream:
            stream.seek(self.position)
            length = int.from_bytes(stream.read(_LENGTH_BYTES), "little")
            stream.seek(_CHECKSUM_BYTES, os.SEEK_CUR)
            return stream.read(length)


def read_tfds(spec: str, home: Path) -> Source:
    """`spec` is NAME[/CONFIG][:VERSION]:SPLIT, where SPLIT may use TFDS's own `+` and slices."""
    parsed = re.fullmatch(r"([\w./-]+)(?::(\d+\.\d+\.\d+))?:([^\d:].*)", spec)
    if not parsed:
        raise DataError(f"tfds:{spec} does not name a set and a split. Write it as tfds:voc/2007:train+validation.")
    name, version, split = parsed.groups()
    folder = _prepared_folder(name, version, home)
    info = _info(folder)
    try:
        names = [class_name(name) for name in info.features["objects"]["label"].names]
        _ = info.features["objects"]["bbox"], info.features["image"]
    except KeyError, AttributeError, TypeError:
        raise DataError(
            f"tfds:{name} has no image with objects/bbox and objects/label. Use a detection set, such as voc or coco."
        ) from None
    try:
        instructions = info.splits[split].file_instructions
    except KeyError, ValueError, AssertionError:
        raise DataError(f"tfds:{name} has no split {split!r}. Use {', '.join(info.splits)}, joined by +.") from None
    entries = [
        _entry(record, names, one_based=info.name == "voc")
        for instruction in instructions
        for record in _records(instruction)
    ]
    ids = _COCO_IDS if info.name == "coco" and len(names) == len(_COCO_IDS) else range(1, len(names) + 1)
    return Source(entries, dict(zip(names, ids, strict=True)))


def _prepared_folder(name: str, version: str | None, home: Path) -> Path:
    """The newest prepared version. Found here, because TFDS's own search may go online."""
    own_home = Path(os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets").expanduser()
    for root in (home, home / "tensorflow_datasets", own_home):
        found = [file.parent for file in (root / name).glob(f"{version or '*.*.*'}/dataset_info.json")]
        if found:
            return max(found, key=lambda folder: [int(number) for number in re.findall(r"\d+", folder.name)])
        if configs := [f"{name}/{folder.name}" for folder in subfolders(root / name) if not version]:
            raise DataError(f"tfds:{name} needs its config. Use {' or '.join(configs)}.")
    raise DataError(
        f"tfds:{name} is not prepared in {home} or {own_home}. Prepare it once, where TensorFlow is installed: "
        f"tfds build {name} --data_dir={home}"
    )


def _info(folder: Path) -> Any:
    import tensorflow_datasets as tfds

    try:
        return tfds.builder_from_directory(folder).info
    except Exception as error:  # TFDS passes on whatever its JSON and protobuf parsers raise
        raise DataError(f"{folder}: TFDS cannot open it ({error}). Prepare the data set again.") from None


def _is_array_record(shard: str) -> bool:
    return ".array_record" in Path(shard).name


def _records(instruction: Any) -> list[_Record]:
    shard = str(instruction.filename)
    if not Path(shard).is_file() or not (_is_array_record(shard) or ".tfrecord" in Path(shard).name):
        raise DataError(f"{shard}: missing, or neither ArrayRecord nor TFRecord. Prepare the data set again.")
    count = instruction.examples_in_shard
    positions = list(range(count) if _is_array_record(shard) else _offsets(Path(shard)))
    if len(positions) != count:
        raise DataError(f"{shard}: it holds {len(positions)} whole records of {count}. Prepare the data set again.")
    return [_Record(shard, position) for position in positions[instruction.skip :][: instruction.take]]


def _offsets(shard: Path) -> Iterator[int]:
    size, start = shard.stat().st_size, 0
    with shard.open("rb") as stream:
        while True:
            end = start + int.from_bytes(stream.read(_LENGTH_BYTES), "little") + _LENGTH_BYTES + 2 * _CHECKSUM_BYTES
            if end > size:
                return
            yield start
            start = stream.seek(end)


def _entry(record: _Record, names: list[str], *, one_based: bool) -> Entry:
    features = record.features()
    height, width = read_header(record).size  # TFDS's fractions are of the image as stored
    file_names, ids = features["image/filename"].bytes_list.value, features["image/id"].int64_list.value
    file_name = (
        file_names[0].decode(errors="replace") if file_names else f"{Path(record.shard).name}-{record.position}.jpg"
    )
    entry = Entry(str(record), file_name, record, ids[0] if ids else None, (height, width))

    fractions = np.reshape(features["objects/bbox"].float_list.value, (-1, 4))[:, [1, 0, 3, 2]]
    boxes = np.round(fractions * (width, height, width, height), 3)  # rounding undoes float32's error
    boxes[:, :2] -= one_based
    flags = features["objects/is_difficult"].int64_list.value or features["objects/is_crowd"].int64_list.value
    areas = features["objects/area"].int64_list.value
    for i, (label, box) in enumerate(zip(features["objects/label"].int64_list.value, boxes.tolist(), strict=True)):
        if not 0 <= label < len(names):
            raise DataError(f"{record}: object {i + 1} has no class. Use a split that has labels.")
        entry.add(names[label], tuple(box), ignore=bool(flags and flags[i]), area=areas[i] if areas else np.nan)
    return entry
