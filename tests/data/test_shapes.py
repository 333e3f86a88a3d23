import numpy as np

from detector.data import load_dataset


def test_the_sets_are_repeatable_and_disjoint():
    sets = [load_dataset(f"shapes:{name}") for name in ("train", "val", "test")]
    assert [len(dataset) for dataset in sets] == [2000, 200, 200]
    assert len({dataset[0].load_image().tobytes() for dataset in sets}) == 3
    first = load_dataset("shapes:train:5")
    assert first.fingerprint() == sets[0].subset(range(5)).fingerprint()
    np.testing.assert_array_equal(first[4].load_image(), sets[0][4].load_image())


def test_counts_and_sizes_span_their_ranges():
    dataset = load_dataset("shapes:val")
    sides = np.concatenate([example.boxes[:, 2:] - example.boxes[:, :2] for example in dataset])
    assert (sides.min(), sides.max()) == (16, 64)
    assert set(dataset.box_counts) == {1, 2, 3, 4, 5, 6}
    assert dataset.class_counts.min() > 150


def test_boxes_are_tight_and_labels_match_the_shapes():
    dataset = load_dataset("shapes:val")
    for example in dataset.subset(np.flatnonzero(dataset.box_counts == 1)):
        rows, columns = np.nonzero(example.load_image().max(axis=-1) > 150)
        assert [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1] == example.boxes[0].tolist()
        filled = {"circle": np.pi / 4, "square": 1, "triangle": 0.5}[dataset.class_names[example.labels[0]]]
        assert abs(len(rows) / example.areas[0] - filled) < 0.08
