"""Scores a trained model, or a file of detections, by the VOC and COCO metrics."""

import argparse
import json
import logging
from pathlib import Path
from typing import Any

from detector.cli.model_options import add_model_options, model_source
from detector.config import Config, load_config
from detector.errors import ConfigError

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--workdir",
        "--model",
        dest="model",
        metavar="PATH",
        help="a run, an exported model or a torchvision checkpoint",
    )
    add_model_options(parser)
    parser.add_argument("--annotations", metavar="SPLIT", help="the ground truth for --detections")
    parser.add_argument("--detections", metavar="PATH", help="a COCO results file, or a folder of the VOC devkit's")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the metrics, as fractions")
    parser.add_argument("--write-coco", type=Path, metavar="FILE", help="write the detections as COCO results")
    parser.add_argument("--write-devkit", type=Path, metavar="DIR", help="write them in the VOC devkit's format")
    parser.add_argument(
        "--report", nargs="?", const="", metavar="FILE", help="write an HTML report (default: report.html in the run)"
    )


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> None:
    from detector.evaluation.files import write_coco, write_devkit
    from detector.evaluation.metrics import score
    from detector.evaluation.table import print_metrics

    if args.annotations or args.detections:
        source, (dataset, detections, proposals) = Path(args.detections or ""), _read_files(args, overrides)
    else:
        source, config = model_source(args)
        dataset, detections, proposals = _run_model(source, config, args, overrides)
    metrics = score(dataset, detections)
    print_metrics(metrics)
    if args.json:
        args.json.parent.mkdir(parents=True, exist_ok=True)
        args.json.write_text(json.dumps(metrics, indent=1) + "\n", encoding="utf-8")
    if args.write_coco:
        write_coco(args.write_coco, dataset, detections)
    if args.write_devkit:
        write_devkit(args.write_devkit, dataset, detections)
    if args.report is not None:
        from detector.evaluation.analysis import analyze
        from detector.report.page import write_report
        from detector.weights.run_files import read_log

        in_run = source.is_dir() and not args.detections
        page = Path(args.report or (source if in_run else Path()) / "report.html")
        found = {"dataset": dataset, "detections": detections, "metrics": metrics}
        history = read_log(source) if in_run else []
        write_report(
            page, title=source.name, analysis=analyze(dataset, detections, proposals), history=history, **found
        )
        logger.info("The report is in %s.", page)


def _read_files(args: argparse.Namespace, overrides: dict[str, Any]) -> tuple[Any, Any, None]:
    from detector.data import load_dataset
    from detector.evaluation.files import read_detections

    if not (args.annotations and args.detections) or args.model:
        raise ConfigError(
            "--annotations and --detections go together, and without a model. For a model, name the data with --config.data.eval."
        )
    data = load_config(args.config or Config(), overrides).data
    dataset = load_dataset(args.annotations, classes=data.classes, folder=data.folder, need_images=False)
    return dataset, read_detections(args.detections, dataset), None


def _run_model(
    source: Path, config: Config | None, args: argparse.Namespace, overrides: dict[str, Any]
) -> tuple[Any, Any, Any]:
    from detector.evaluation.runner import evaluation_set, run_over
    from detector.inference.loading import load

    model = load(source, overrides, checkpoint=args.checkpoint, config=config)
    dataset = evaluation_set(model)
    outputs = run_over(model, dataset, proposals=args.report is not None)
    return dataset, outputs.detections, outputs.proposals
