import json
import pickle
import sys

import numpy as np
import pytest

from detector.data import load_dataset
from tests.data.samples import CAT, DOG, objects_of, pixels, refusal, write, write_image

tfds = pytest.importorskip("tensorflow_datasets")


def prepare(home, name, file_format, first_pixel):
    """Three examples, with the metadata that TFDS writes. Its own record writers need TensorFlow."""
    from array_record.python.array_record_module import ArrayRecordWriter
    from tensorflow_datasets.proto import tf_example_pb2

    folder = home / name / "1.0.0"
    records = []
    for index in range(3):
        example = tf_example_pb2.Example()
        feature = example.features.feature
        feature["image"].bytes_list.value.append(write_image(home / "a.png", pixels(index)).read_bytes())
        feature["image/filename"].bytes_list.value.append(f"photo{index}.png".encode())
        for _, (x0, y0, x1, y1) in (CAT, DOG):
            fractions = (y0 + first_pixel) / 64, (x0 + first_pixel) / 96, y1 / 64, x1 / 96
            feature["objects/bbox"].float_list.value.extend(fractions)
        feature["objects/label"].int64_list.value.extend([1, 0])
        feature["objects/is_difficult"].int64_list.value.extend([0, 1])
        records.append(example.SerializeToString())
    framed = [len(record).to_bytes(8, "little") + bytes(4) + record + bytes(4) for record in records]
    shard = write(folder / f"{name}-train.{file_format}-00000-of-00001", b"".join(framed))
    if file_format == "array_record":
        writer = ArrayRecordWriter(str(shard), "group_size:1")
        for record in records:
            writer.write(record)
        writer.close()
    objects = {
        "bbox": tfds.features.BBoxFeature(),
        "label": tfds.features.ClassLabel(names=["dog", "cat"]),
        "is_difficult": np.bool_,
    }
    features = {"image": tfds.features.Image(), "image/filename": np.str_, "objects": tfds.features.Sequence(objects)}
    tfds.features.FeaturesDict(features).save_config(str(folder))
    splits = [{"name": "train", "shardLengths": ["3"], "numBytes": "1"}]
    info = {"name": name, "version": "1.0.0", "fileFormat": file_format, "splits": splits}
    write(folder / "dataset_info.json", json.dumps(info))
    return shard


@pytest.mark.parametrize(("name", "file_format", "first_pixel"), [("voc", "array_record", 1), ("pets", "tfrecord", 0)])
def test_a_prepared_set_is_read_without_tensorflow(tmp_path, name, file_format, first_pixel):
    prepare(tmp_path, name, file_format, first_pixel)
    dataset = pickle.loads(pickle.dumps(load_dataset(f"tfds:{name}:train[1:]+train[:1]", folder=tmp_path)))
    assert [example.name for example in dataset] == ["photo1", "photo2", "photo0"]
    assert (objects_of(dataset), dataset[0].ignore.tolist()) == ([CAT, DOG], [False, True])
    np.testing.assert_array_equal(dataset[1].load_image(), pixels(2))
    assert "tensorflow" not in sys.modules


@pytest.mark.parametrize("file_format", ["array_record", "tfrecord"])
def test_what_is_absent_or_cut_off_is_refused(tmp_path, monkeypatch, file_format):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    shard = prepare(tmp_path, "pets", file_format, 0)
    assert "tfds build voc/2007" in refusal("tfds:voc/2007:train", folder=tmp_path)
    assert "Use train" in refusal("tfds:pets:test", folder=tmp_path)
    write(shard, shard.read_bytes()[:100])
    assert "Prepare the data set again" in refusal("tfds:pets:train", folder=tmp_path)
