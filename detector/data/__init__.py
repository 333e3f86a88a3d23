"""Data sets on the host: reading, checking and batching."""

from detector.data.dataset import Dataset, Example
from detector.data.images import read_image
from detector.data.splits import load_dataset, load_splits

__all__ = ["Dataset", "Example", "load_dataset", "load_splits", "read_image"]
