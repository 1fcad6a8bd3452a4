"""The chapters' way to run a grid."""

from collections.abc import Callable, Iterable
from typing import Any

from numpy.typing import NDArray

import companion
from companion._book import settings


def sweep(function: Callable[..., Any], /, **grid: Iterable[Any]) -> NDArray[Any]:
    """Run :func:`companion.sweep` with the workers that the reader has set."""
    return companion.sweep(function, grid, workers=settings.workers())
