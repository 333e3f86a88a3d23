"""Metrics as a table on the terminal."""

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from detector.evaluation.metrics import Metrics


def print_metrics(metrics: Metrics) -> None:
    """Prints AP by class, the means, and the rest of COCO's figures, in percent."""
    voc07, voc12, coco = metrics["voc07"], metrics["voc12"], metrics["coco"]
    columns = {
        "VOC07 AP": (voc07["per_class"], voc07["map"]),
        "VOC12 AP": (voc12["per_class"], voc12["map"]),
        "COCO AP": (coco["per_class"], coco["ap"]),
        "COCO AP50": (coco["per_class_ap50"], coco["ap50"]),
    }
    table = Table(
        Column("Class", footer="mAP", overflow="fold"),
        *(Column(title, percent(mean), justify="right", no_wrap=True) for title, (_, mean) in columns.items()),
        box=box.SIMPLE,
        show_edge=False,
        show_footer=True,
    )
    for name in voc07["per_class"]:
        table.add_row(Text(name), *(percent(per_class[name]) for per_class, _ in columns.values()))

    console = Console(highlight=False)
    console.print(table)
    console.print()
    for keys in (
        ("ap75", "ap_small", "ap_medium", "ap_large"),
        ("ar1", "ar10", "ar100"),
        ("ar_small", "ar_medium", "ar_large"),
    ):
        console.print(" COCO  " + "   ".join(f"{key} {percent(coco[key])}" for key in keys))


def percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{100 * fraction:.1f}"
