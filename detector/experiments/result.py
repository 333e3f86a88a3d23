"""The outcome of an ablation, for the terminal, a notebook, a spreadsheet or a paper."""

import html
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from detector.errors import RunError
from detector.experiments.intervals import Interval
from detector.experiments.tables import csv_table, html_table, latex_table, markdown_table, text_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class VariantResult:
    """Figures are fractions. Speeds are medians over the seeds."""

    map_by_seed: tuple[float, ...]
    difference: Interval | None  # from the base, which has none
    train_images_per_second: float | None
    eval_images_per_second: float | None

    @property
    def map(self) -> float:
        return fmean(self.map_by_seed)


@dataclass(frozen=True, repr=False)
class AblationResult:
    metric: str
    base: str
    seeds: tuple[int, ...]
    num_images: int
    variants: dict[str, VariantResult]

    @property
    def note(self) -> str:
        """What the intervals cover."""
        images = f"the choice of the {self.num_images:,} evaluation images"
        if len(self.seeds) == 1:
            return (
                f"One seed: the intervals cover only {images}. They leave out the variation between training runs, "
                "which can be larger. Use three seeds or more."
            )
        return f"Means of {len(self.seeds)} seeds. The intervals cover both the variation between seeds and {images}."

    def __repr__(self) -> str:
        return f"{text_table(self._cells())}\n\n{self.note}"

    def _repr_html_(self) -> str:
        from detector.report.embedding import figure_uri

        image = f'<img src="{figure_uri(self.plot())}" alt="Differences from the base" width="640">'
        return f"{html_table(self._cells())}<p>{html.escape(self.note)}</p>{image}"

    def plot(self) -> Figure:
        """Each variant's difference from the base: the interval, and a tick for each seed."""
        from detector.experiments.plot import plot_differences  # matplotlib is slow to load

        return plot_differences(self)

    def to_markdown(self) -> str:
        return f"{markdown_table(self._cells())}\n\n{self.note}\n"

    def to_latex(self) -> str:
        """A `tabular` for the booktabs package."""
        return f"% {self.note}\n{latex_table(self._cells())}\n"

    def to_csv(self) -> str:
        """Unrounded fractions, with a column for each seed."""
        header = ["variant", "metric", "map", "difference", "low", "high", "interval_covers"]
        header += ["train_images_per_second", "eval_images_per_second", *(f"map_seed_{seed}" for seed in self.seeds)]
        covers = "images only" if len(self.seeds) == 1 else "seeds and images"
        rows = [
            [
                name,
                self.metric,
                variant.map,
                *([*variant.difference, covers] if variant.difference else [None] * 4),
                variant.train_images_per_second,
                variant.eval_images_per_second,
                *variant.map_by_seed,
            ]
            for name, variant in self.variants.items()
        ]
        return csv_table([header, *rows])

    def save(self, folder: str | Path) -> None:
        """Writes ablation.md, ablation.csv, ablation.tex and ablation.png."""
        folder = Path(folder)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for suffix, text in (("md", self.to_markdown()), ("csv", self.to_csv()), ("tex", self.to_latex())):
                (folder / f"ablation.{suffix}").write_text(text, encoding="utf-8")
            self.plot().savefig(folder / "ablation.png", dpi=200)
        except OSError as error:
            raise RunError(f"{folder}: the results cannot be written: {error.strerror}.") from error

    def _cells(self) -> list[list[str]]:
        rows = [["Variant", self.metric, "Difference", "95% interval", "Train images/s", "Eval images/s"]]
        for name, variant in self.variants.items():
            difference = ["base", ""]
            if variant.difference:
                estimate, low, high = (f"{100 * value:+.2f}" for value in variant.difference)
                difference = [estimate, f"{low} to {high}"]
            speeds = (variant.train_images_per_second, variant.eval_images_per_second)
            rows.append([name, f"{100 * variant.map:.2f}", *difference, *(f"{s:.1f}" if s else "" for s in speeds)])
        return rows
