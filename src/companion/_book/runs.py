"""Two ways to draw repeated runs, each with one entry in the legend."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike


def bundle(
    axes: Axes, x: ArrayLike, runs: ArrayLike, style: str, *, label: str, **look: Any
) -> None:
    """Draw each row of ``runs`` against x; ``style`` and ``look`` go to ``plot``."""
    axes.plot(x, np.transpose(runs), style, **look)[0].set_label(label)


def band(
    axes: Axes, x: ArrayLike, runs: ArrayLike, colour: str, marker: str, label: str
) -> None:
    """On log axes, draw the rows' geometric mean, and shade from least to greatest."""
    typical = np.exp(np.mean(np.log(runs), axis=0))
    axes.loglog(x, typical, marker=marker, color=colour, lw=1.3, label=label)
    low, high = np.min(runs, axis=0), np.max(runs, axis=0)
    axes.fill_between(np.asarray(x), low, high, color=colour, alpha=0.12, lw=0)
    axes.minorticks_off()
