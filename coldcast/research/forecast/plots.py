"""The figures of the forecasting study, as PNG. The two protocols stand side by side."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from coldcast.domain.arrays import Array
from coldcast.research.figures import png
from coldcast.research.forecast.comparison import Run


def plot_smoothers(raw: Array, smoothed: dict[str, Array]) -> bytes:
    figure = Figure(figsize=(10, 2 * len(smoothed)), layout="constrained")
    for axes, (name, values) in zip(figure.subplots(len(smoothed), sharex=True), smoothed.items(), strict=True):
        axes.plot(raw, color="0.7", label="raw totals")
        axes.plot(values, label=name)
        axes.legend(loc="upper left")
    figure.supxlabel("week")
    return png(figure)


def plot_searches(runs: list[Run]) -> bytes:
    figure, panels = _side_by_side(runs, xlabel="trial", ylabel="lowest validation RMSE so far")
    for run in runs:
        if run.trials:
            lowest = np.minimum.accumulate([each.loss for each in run.trials])
            panels[run.protocol.name].plot(np.arange(1, len(lowest) + 1), lowest, marker=".", label=run.method)
            panels[run.protocol.name].legend()
    return png(figure)


def plot_forecasts(runs: list[Run]) -> bytes:
    figure, panels = _side_by_side(runs, xlabel="week (test weeks are shaded)", ylabel="demand")
    for run in runs:
        axes, protocol = panels[run.protocol.name], run.protocol
        if not axes.lines:
            axes.plot(protocol.raw, color="black", label="raw totals")
            axes.axvspan(protocol.training - 0.5, len(protocol.raw) - 0.5, color="0.92")
        axes.plot(run.forecast, linewidth=1, label=run.method)
        axes.legend()
    return png(figure)


def _side_by_side(runs: list[Run], **labels: str) -> tuple[Figure, dict[str, Axes]]:
    figure = Figure(figsize=(14, 5), layout="constrained")
    names = list(dict.fromkeys(run.protocol.name for run in runs))
    return figure, {
        name: figure.add_subplot(1, len(names), place, title=name, **labels) for place, name in enumerate(names, 1)
    }
