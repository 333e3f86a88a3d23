"""Scores a trained model, or a file of detections, by the VOC and COCO metrics."""

import argparse
import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from detector.cli.model_options import MODEL_HELP, add_model_options, model_source
from detector.cli.outputs import check_outputs
from detector.config import Config, DataConfig, load_config
from detector.errors import ConfigError, DataError

if TYPE_CHECKING:
    import numpy as np
    from jaxtyping import Float

    from detector.data import Dataset
    from detector.evaluation.metrics import Metrics
    from detector.report.plots import LogRow
    from detector.structures import Detections

logger = logging.getLogger(__name__)

_REPORT = "report.html"


class _Found(NamedTuple):
    """What is scored and reported."""

    source: Path
    dataset: Dataset
    detections: Sequence[Detections]
    proposals: Sequence[Float[np.ndarray, "_ 4"]] | None = None
    history: Sequence[LogRow] = ()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workdir", "--model", dest="model", metavar="PATH", help=MODEL_HELP)
    add_model_options(parser)
    parser.add_argument("--annotations", metavar="SPLIT", help="the ground truth for --detections")
    parser.add_argument("--detections", type=Path, metavar="PATH", help="COCO JSON, or a folder of the VOC devkit's")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the metrics, as fractions")
    parser.add_argument("--write-coco", type=Path, metavar="FILE", help="write the detections as COCO results")
    parser.add_argument("--write-devkit", type=Path, metavar="DIR", help="write them in the VOC devkit's format")
    parser.add_argument(
        "--report", nargs="?", const="", metavar="FILE", help=f"write an HTML report (default: {_REPORT}, in the run)"
    )


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> None:
    from detector.evaluation.files import write_coco, write_devkit
    from detector.evaluation.metrics import score
    from detector.evaluation.result_rows import write_text
    from detector.evaluation.table import print_metrics

    found = _read_files(args, overrides) if args.annotations or args.detections else _run_model(args, overrides)
    metrics = score(found.dataset, found.detections)
    print_metrics(metrics)
    if args.json:
        write_text(args.json, json.dumps(metrics, indent=1) + "\n")
    if args.write_coco:
        write_coco(args.write_coco, found.dataset, found.detections)
    if args.write_devkit:
        write_devkit(args.write_devkit, found.dataset, found.detections)
    if page := _report_path(args, found.source):
        _write_report(page, found, metrics)


def _read_files(args: argparse.Namespace, overrides: dict[str, Any]) -> _Found:
    from detector.data import load_dataset
    from detector.evaluation.files import read_detections

    if not (args.annotations and args.detections) or args.model:
        raise ConfigError(
            "--annotations and --detections go together, and without a model. "
            "For a model, name the data with --config.data.eval."
        )
    _check_outputs(args, args.detections, [Path(args.annotations)])
    data = load_config(args.config or Config(), overrides).data
    dataset = load_dataset(args.annotations, classes=data.classes, folder=data.folder, need_images=False)
    detections = read_detections(args.detections, dataset)
    if args.report is not None:
        dataset = _with_photos(dataset, args.annotations, data)
    return _Found(args.detections, dataset, detections)


def _with_photos(labels: Dataset, split: str, data: DataConfig) -> Dataset:
    """The same examples with their images, if all can be read."""
    from detector.data import Dataset, load_dataset

    if split.startswith("coco2017:"):  # its images are a download of their own, which a report should not start
        logger.info("The report shows boxes without photos. For photos, give --annotations the JSON file itself.")
        return labels
    try:
        whole = load_dataset(split, classes=data.classes, folder=data.folder)
    except DataError as error:
        logger.info("The report shows boxes without photos. %s", error)
        return labels
    by_id = {example.image_id: example for example in whole.with_classes(labels.class_names)}
    return Dataset((by_id.get(bare.image_id, bare) for bare in labels), labels.class_names, labels.category_ids)


def _run_model(args: argparse.Namespace, overrides: dict[str, Any]) -> _Found:
    source, config = model_source(args, overrides)

    from detector.evaluation.runner import evaluation_set, run_over
    from detector.inference.loading import load
    from detector.weights.run_files import LOG, RECORD, read_log

    model = load(source, overrides, checkpoint=args.checkpoint, config=config)
    splits = model.config.data.eval or model.config.data.train or ()
    labels = [Path(split) for split in ([splits] if isinstance(splits, str) else splits)]
    _check_outputs(args, source, [source / RECORD, source / LOG, *labels])
    dataset = evaluation_set(model)
    outputs = run_over(model, dataset, proposals=args.report is not None)
    return _Found(source, dataset, outputs.detections, outputs.proposals, read_log(source))


def _check_outputs(args: argparse.Namespace, source: Path, other_inputs: Sequence[Path]) -> None:
    files = filter(None, [args.json, args.write_coco, _report_path(args, source)])
    check_outputs(files=files, folders=filter(None, [args.write_devkit]), inputs=[source, *other_inputs])


def _report_path(args: argparse.Namespace, source: Path) -> Path | None:
    if args.report is None:
        return None
    return Path(args.report or (source / _REPORT if source.is_dir() and not args.detections else _REPORT))


def _write_report(page: Path, found: _Found, metrics: Metrics) -> None:
    from detector.evaluation.analysis import analyze
    from detector.report.page import write_report

    write_report(
        page,
        title=found.source.resolve().name,
        dataset=found.dataset,
        detections=found.detections,
        metrics=metrics,
        analysis=analyze(found.dataset, found.detections, found.proposals),
        history=found.history,
    )
    logger.info("The report is in %s.", page)
