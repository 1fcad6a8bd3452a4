"""Ridge regression with eigenvalues j^(−decay), on a target of borderline smoothness.

The target's squared coefficients are j^(−2s−1), for the smoothness s.
"""

import numpy as np
from numpy.typing import ArrayLike

from companion import _inputs
from companion._inputs import Array
from companion._spectral_risk import spectral_risk


def _laws(j: Array, decay: float, smoothness: float) -> tuple[Array, Array]:
    """The eigenvalues and the target's squared coefficients."""
    decay = _inputs.positive(decay, "decay")
    s = _inputs.positive(smoothness, "smoothness")
    return j**-decay, j ** (-2 * s - 1)


def bias_sums(
    decay: float, smoothness: float, cut: float
) -> tuple[float, float, float]:
    """Return the bias, its mended split, and the first sum of its printed split.

    The ridge equals the eigenvalue at the index ``cut``. Each sum has 200,000 terms.
    """
    j = np.arange(1.0, 200_001)
    eigenvalues, power = _laws(j, decay, smoothness)
    ridge, learned = _inputs.positive(cut, "cut") ** -decay, j <= cut
    bias = power @ (ridge / (eigenvalues + ridge)) ** 2
    mended = power @ np.where(learned, (ridge / eigenvalues) ** 2, 1)
    return float(bias), float(mended), float(power[learned].sum())


def best_risk(decay: float, smoothness: float, sizes: ArrayLike) -> Array:
    """Return the spectral estimate of the risk at the best ridge, with unit noise."""
    j = np.unique(np.geomspace(1, 1e7, 1_500).round())
    counts = np.gradient(j)  # each high mode stands for its neighbours
    eigenvalues, power = _laws(j, decay, smoothness)
    return spectral_risk(
        eigenvalues,
        counts * power,
        sizes,
        noise_variance=1,
        ridge="best",
        multiplicities=counts,
    ).risk
