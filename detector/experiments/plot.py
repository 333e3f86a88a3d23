"""An ablation's differences and their intervals, as a picture."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

if TYPE_CHECKING:
    from detector.experiments.result import AblationResult


def plot_differences(result: AblationResult) -> Figure:
    figure = Figure(figsize=(7, 1.2 + 0.45 * len(result.variants)), layout="constrained")
    axes = figure.subplots()
    axes.axvline(0, color="0.6", linewidth=1)
    for row, variant in enumerate(result.variants.values()):
        if variant.difference is None:
            axes.plot(0, row, "o", color="0.4")
            continue
        estimate, low, high = 100 * np.array(variant.difference)
        axes.errorbar(estimate, row, xerr=[[estimate - low], [high - estimate]], fmt="o", color="C0", capsize=4)
        by_seed = 100 * np.subtract(variant.map_by_seed, result.variants[result.base].map_by_seed)
        axes.plot(by_seed, np.full(len(by_seed), row + 0.22), "|", color="0.3")
    axes.set_yticks(range(len(result.variants)), list(result.variants), parse_math=False)
    axes.set_ylim(len(result.variants) - 0.4, -0.6)
    axes.set_xlabel(f"{result.metric}, points above the base")
    covers = "images only: one seed" if len(result.seeds) == 1 else "seeds and images; ticks mark the seeds"
    axes.set_title(f"95% intervals over {covers}", fontsize="medium", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    return figure
