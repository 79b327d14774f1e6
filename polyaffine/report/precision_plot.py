"""A comparison of dependence tests as a chart: a row of panels for each suite."""

from __future__ import annotations

import io
from collections.abc import Callable
from typing import TYPE_CHECKING

from polyaffine.ir.source import Error
from polyaffine.precision.scores import Comparison, Score

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FORMATS = ("svg", "png", "pdf")

_PANELS: dict[str, Callable[[Score], float]] = {
    "false dependences": lambda score: score.traced.false_dependences,
    "missed dependences": lambda score: score.traced.missed_dependences,
    "parallel loops": lambda score: score.parallel_loops,
    "sum of II": lambda score: score.total_ii,
    "microseconds a query": lambda s: round(1e6 * s.traced.seconds / max(s.traced.queries, 1)),
}
_EXACT, _SOUND, _UNSOUND = "#1f6fb2", "#9aa5b1", "#c8553d"


def blank_figure() -> Figure:
    """Return a figure to plot on, or say what to install."""
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise Error(f"a plot needs matplotlib: pip install 'polyaffine[plot]' ({error})") from None
    return Figure(layout="constrained")


def precision_plot(comparison: Comparison, format: str = "svg") -> bytes:
    """Return the chart, in one of `FORMATS`. A test that is unsound on a suite is red there."""
    figure, suites = blank_figure(), comparison.suites
    figure.set_size_inches(12, 0.4 + len(suites) * (0.5 + 0.24 * len(comparison.tests)))
    grid = figure.subplots(len(suites), len(_PANELS), sharey=True, squeeze=False)
    for suite, row in zip(suites, grid, strict=True):
        row[0].set_ylabel(suite.name, fontweight="bold", parse_math=False)
        scores = comparison.scores(suite)
        for axes, (title, measure) in zip(row, _PANELS.items(), strict=True):
            _bars(axes, scores, measure)
            axes.set_title(title, fontsize=10, loc="left")
    grid[0][0].invert_yaxis()
    image = io.BytesIO()
    figure.savefig(image, format=format, metadata={"Date": None} if format == "svg" else None)
    return image.getvalue()


def _bars(axes: Axes, scores: dict[str, Score], measure: Callable[[Score], float]) -> None:
    values, places = list(map(measure, scores.values())), range(len(scores))
    colours = [
        _UNSOUND if not score.is_sound else _EXACT if test == "exact" else _SOUND
        for test, score in scores.items()
    ]
    axes.bar_label(axes.barh(places, values, color=colours), fmt="{:,.0f}", padding=3, fontsize=9)
    axes.set_yticks(places, list(scores), parse_math=False)
    axes.set_xlim(0, 1.3 * max(*values, 1))
    axes.set_xticks([])
    axes.spines[["top", "right", "bottom"]].set_visible(False)
