"""Runs a model over a data set, each image exactly once over all devices and hosts, and scores it."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental import multihost_utils
from jaxtyping import Float

from detector.data import Dataset, load_dataset, load_splits
from detector.data.classes import quoted
from detector.data.loader import box_slots, read_sample
from detector.data.splits import Split
from detector.errors import ConfigError, DataError
from detector.evaluation.metrics import Metrics, score
from detector.inference.predictor import Predictor, unlabelled
from detector.messages import with_progress
from detector.models.faster_rcnn import Losses
from detector.structures import Detections


class Outputs(NamedTuple):
    """In the order of the data set."""

    detections: list[Detections]
    proposals: list[Float[np.ndarray, "_ 4"]]  # empty unless asked for
    losses: dict[str, float]  # means over the images; empty unless asked for


def evaluate(model: Predictor, data: Dataset | Split | None = None) -> Metrics:
    """The VOC and COCO metrics on a data set or a SPLIT; by default, on the model's own evaluation set."""
    dataset = evaluation_set(model, data)
    return score(dataset, run_over(model, dataset).detections)


def evaluation_set(model: Predictor, data: Dataset | Split | None = None) -> Dataset:
    """The data, with labels that mean what the model's do."""
    config = model.config.data
    if isinstance(data, Dataset):
        dataset = data
    elif split := data or config.eval:
        dataset = load_dataset(split, classes=config.classes, folder=config.folder)
    elif config.train:
        _, dataset = load_splits(
            config.train, None, classes=config.classes, folder=config.folder, holdout=config.holdout
        )
    else:
        raise ConfigError("No evaluation set is named: pass --config.data.eval=SPLIT.")
    if dataset.class_names and not set(dataset.class_names) & set(model.class_names):
        raise DataError(
            f"The model knows {quoted(model.class_names, most=5)}, and the data has none of them, only "
            f"{quoted(dataset.class_names, most=5)}. If the checkpoint stores no names, give them in data.classes."
        )
    return dataset.with_classes(model.class_names)


def run_over(
    model: Predictor,
    dataset: Dataset,
    *,
    proposals: bool = False,
    losses: bool = False,
    after_image: Callable[[], None] = lambda: None,
) -> Outputs:
    mine = range(jax.process_index(), len(dataset), jax.process_count())
    if losses:
        results = model.stream(lambda i: read_sample(dataset[i]), mine, extra="losses", boxes=box_slots(dataset))
    else:
        results = model.stream(lambda i: unlabelled(dataset[i].open_image()), mine)
    found: dict[int, tuple] = {}
    for index, stages in with_progress(results, "Evaluating", len(mine)):
        found[index] = (*stages.detections, stages.proposals if proposals else (), stages.losses or ())
        after_image()
    if jax.process_count() > 1:
        found = _from_all_hosts(found)
    rows = [found[index] for index in range(len(dataset))]
    means = np.mean([row[4] for row in rows], axis=0).tolist()
    return Outputs(
        [Detections(row[0].reshape(-1, 4), row[1], row[2].astype(np.int32)) for row in rows],
        [row[3].reshape(-1, 4) for row in rows] if proposals else [],
        dict(zip(Losses._fields, means, strict=False)),
    )


def _from_all_hosts(found: dict[int, tuple]) -> dict[int, tuple]:
    """Ragged results travel as the bytes of their JSON, padded to one length."""
    text = json.dumps({index: [np.asarray(part).tolist() for part in row] for index, row in found.items()}).encode()
    longest = int(multihost_utils.process_allgather(np.array(len(text))).max())
    joined: dict[int, tuple] = {}
    for share in multihost_utils.process_allgather(np.frombuffer(text.ljust(longest), np.uint8)):
        rows: dict[str, Any] = json.loads(share.tobytes())
        joined |= {int(index): tuple(np.array(part, np.float32) for part in row) for index, row in rows.items()}
    return joined
