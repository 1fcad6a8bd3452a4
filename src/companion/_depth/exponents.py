"""The exponents in σ_j ≍ j^(−α) and ϱ_j ≍ j^(−β), fitted over a stated window."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from companion import _inputs
from companion._inputs import Array
from companion._power_law import PowerLaw, fit_power_law


class Spectrum(Protocol):
    """The part of a noise operator that the fit reads, largest σ_j first."""

    @property
    def singular_values(self) -> Array: ...

    @property
    def feature_norms(self) -> Array: ...


@dataclass(frozen=True)
class Exponent:
    """A decay rate, positive for a falling curve.

    Attributes:
        value: The mean over replicates.
        error: Its standard error, as in :func:`companion.fit_power_law`.
        values: Each replicate's own rate.
        fit: The fitted curve.
    """

    value: float
    error: float
    values: Array
    fit: PowerLaw

    def __str__(self) -> str:
        return f"{self.value:z.2f} ± {self.error:.2f}".replace("-", "−")


@dataclass(frozen=True)
class Exponents:
    """α, β and the gap β − α, whose error allows for the two moving together."""

    alpha: Exponent
    beta: Exponent
    gap: Exponent
    window: tuple[int, int]


def fit_exponents(
    operators: Spectrum | Sequence[Spectrum], window: tuple[int, int]
) -> Exponents:
    """Fit α and β to the indices j in ``window``, counted from 1, both ends included.

    Args:
        operators: One noise operator, or several from independent seeds.
    """
    runs = list(operators) if isinstance(operators, Sequence) else [operators]
    if not runs:
        raise ValueError("operators must hold at least one noise operator")
    if len(window) != 2:
        raise ValueError(f"window must be a pair (first, last), got {window}")
    first = _inputs.count(window[0], "window's first index")
    last = _inputs.count(window[1], "window's last index", first + 2)
    rank = min(len(run.singular_values) for run in runs)
    if last > rank:
        raise ValueError(f"window must end by the rank {rank}, got {last}")

    j = np.arange(first, last + 1)
    sigma = np.array([run.singular_values[j - 1] for run in runs])
    rho = np.array([run.feature_norms[j - 1] for run in runs])
    alpha, beta = _decay(j, sigma), _decay(j, rho)
    return Exponents(alpha, beta, _decay(j, rho / sigma), (first, last))


def _decay(j: ArrayLike, curves: Array) -> Exponent:
    fit = fit_power_law(j, curves)
    return Exponent(-fit.slope, fit.error, -fit.slopes, fit)
