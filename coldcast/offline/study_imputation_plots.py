"""The figures of the imputation study, as PNG."""

from io import BytesIO

import numpy as np
from matplotlib.figure import Figure

from coldcast.offline.study_imputation import PUBLISHED, Trial
from coldcast.offline.study_imputation_record import Record

_SHOWN_HOURS = 7 * 24


def plot_fills(record: Record, trial: Trial) -> bytes:
    """A panel for each method, on the first scored week of the warehouse with the most hidden readings."""
    hours = np.arange(len(record.readings))[record.training :][:_SHOWN_HOURS]
    site = trial.scored[hours].sum(0).argmax()
    hidden = hours[trial.scored[hours, site]]
    figure = Figure(figsize=(14, 13), layout="constrained")
    panels = figure.subplots(len(trial.fills) // 2, 2, sharex=True, sharey=True).flat
    for axes, (made, method) in zip(panels, sorted(trial.fills, key=lambda key: key[0], reverse=True), strict=True):
        axes.plot(hours, record.readings[hours, site], color="0.6", linewidth=1, label="readings")
        axes.plot(hidden, trial.fills[made, method][hidden, site], ".", color="tab:green", label="fills")
        axes.set_title(f"{method}, {made}")
    figure.axes[0].legend()
    figure.supxlabel(f"hour, with {trial.share:.0%} of readings hidden")
    return _png(figure)


def plot_curves(trials: list[Trial]) -> bytes:
    figure = Figure(figsize=(12, 5), layout="constrained")
    for axes, trial in zip(figure.subplots(1, len(trials)), trials, strict=True):
        curve = trial.curve
        axes.loglog(curve.misfit + 1e-9, curve.penalty + 1e-9, marker="o")  # stock that is always empty has norms of 0
        for strength, misfit, penalty in zip(curve.strength, curve.misfit, curve.penalty, strict=True):
            axes.annotate(f"{strength:,.0f}", (misfit, penalty), (5, 5), textcoords="offset points")
        title = f"{trial.share:.0%} hidden: corner at λ = {curve.corner():,.1f}"
        axes.set(title=title, xlabel="misfit on the readings", ylabel="penalised part")
    figure.suptitle(f"L-curve of {PUBLISHED}")
    return _png(figure)


def _png(figure: Figure) -> bytes:
    figure.savefig(image := BytesIO(), format="png")
    return image.getvalue()
