"""The figures of the imputation study, as PNG."""

import numpy as np
from matplotlib.figure import Figure

from coldcast.research.figures import png
from coldcast.research.imputation.comparison import PUBLISHED, Holdout
from coldcast.research.imputation.sample import Sample

_SHOWN_HOURS = 7 * 24


def plot_fills(sample: Sample, holdout: Holdout) -> bytes:
    """A panel for each method, on the first scored week of the warehouse with the most hidden readings."""
    hours = np.arange(len(sample.readings))[sample.training :][:_SHOWN_HOURS]
    site = holdout.scored[hours].sum(0).argmax()
    hidden = hours[holdout.scored[hours, site]]
    figure = Figure(figsize=(14, 13), layout="constrained")
    panels = figure.subplots(len(holdout.fills) // 2, 2, sharex=True, sharey=True).flat
    for axes, (made, method) in zip(panels, sorted(holdout.fills, key=lambda key: key[0], reverse=True), strict=True):
        axes.plot(hours, sample.readings[hours, site], color="0.6", linewidth=1, label="readings")
        axes.plot(hidden, holdout.fills[made, method][hidden, site], ".", color="tab:green", label="fills")
        axes.set_title(f"{method}, {made}")
    figure.axes[0].legend()
    figure.supxlabel(f"hour, with {holdout.share:.0%} of readings hidden")
    return png(figure)


def plot_curves(holdouts: list[Holdout]) -> bytes:
    figure = Figure(figsize=(12, 5), layout="constrained")
    for axes, holdout in zip(figure.subplots(1, len(holdouts)), holdouts, strict=True):
        curve = holdout.curve
        axes.loglog(curve.misfit + 1e-9, curve.penalty + 1e-9, marker="o")  # stock that is always empty has norms of 0
        for strength, misfit, penalty in zip(curve.strength, curve.misfit, curve.penalty, strict=True):
            axes.annotate(f"{strength:,.0f}", (misfit, penalty), (5, 5), textcoords="offset points")
        title = f"{holdout.share:.0%} hidden: corner at λ = {curve.corner():,.1f}"
        axes.set(title=title, xlabel="misfit on the readings", ylabel="penalised part")
    figure.suptitle(f"L-curve of {PUBLISHED}")
    return png(figure)
