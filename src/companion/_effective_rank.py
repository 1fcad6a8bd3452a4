"""Count the directions that carry a spectrum."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigvalsh

from companion import _inputs
from companion._gram import CLEARLY, psd_values, symmetric_matrix


def effective_rank(a: ArrayLike) -> float:
    """Return (Σλ)²/Σλ², which is k for k equal eigenvalues and the rest zero.

    See ``book/depth/equation-1-noise-operator.md``.

    Args:
        a: Eigenvalues of shape (n,), or a positive semidefinite (n, n) matrix.

    Example:
        >>> effective_rank([3, 3, 0]), round(effective_rank([[2, 1], [1, 2]]), 12)
        (2.0, 1.6)
    """
    raw = _inputs.to_numpy(a, "a")
    if raw.ndim not in (1, 2) or raw.size == 0:
        raise ValueError(
            f"a must be eigenvalues or a square matrix, got shape {raw.shape}"
        )
    if raw.ndim == 2:
        spectrum = np.asarray(eigvalsh(symmetric_matrix(raw, "a")), np.float64)
        values, _ = psd_values(spectrum, "a")
    else:
        values = _inputs.real_array(raw, "a")
    if values.min() < -CLEARLY * np.abs(values).max():
        raise ValueError(f"a must hold no negative eigenvalue, got {values.min():.6g}")
    if values.max() == 0:
        raise ValueError("a is all zeros, so its effective rank is 0/0")
    values = np.maximum(values, 0) / values.max()  # so that no square overflows
    return float(values.sum() ** 2 / (values @ values))
