"""The effective dimension of a spectrum that falls as a power."""

import math

import numpy as np
from scipy.special import zeta

from companion import _inputs
from companion._inputs import Array


def effective_dimension(eigenvalues: Array, ridge: float) -> float:
    """Return df(η) = Σ λ/(λ + η), for the ridge η per sample."""
    values = _inputs.non_negative_list(eigenvalues, "eigenvalues")
    return float(np.sum(values / (values + _inputs.positive(ridge, "ridge"))))


def power_law_dimension(decay: float, ridge: float) -> float:
    """Sum df(η) over all of the eigenvalues λ_j = j^(−decay), j ≥ 1."""
    decay, ridge = _checked(decay, ridge)
    # Past this index λ is under η/100, and λ/(λ + η) is a fast geometric series.
    last = math.ceil((100 / ridge) ** (1 / decay))
    if last > 10**8:
        raise ValueError(f"ridge must be larger: {ridge} needs {last:.1e} terms")
    head = effective_dimension(np.arange(1.0, last + 1) ** -decay, ridge)
    tail = sum(-((-ridge) ** -k) * zeta(k * decay, last + 1) for k in range(1, 8))
    return head + float(tail)


def asymptotic_dimension(decay: float, ridge: float) -> float:
    """Return the first two terms of that sum for a small ridge."""
    decay, ridge = _checked(decay, ridge)
    angle = math.pi / decay
    return math.pow(ridge, -1 / decay) * angle / math.sin(angle) - 0.5


def _checked(decay: float, ridge: float) -> tuple[float, float]:
    if _inputs.positive(decay, "decay") <= 1:
        raise ValueError(f"decay must be above 1 for the sum to converge, got {decay}")
    return float(decay), _inputs.positive(ridge, "ridge")
