"""From one eigenvalue for each degree to one singular value for each index."""

import math

import numpy as np
from numpy.typing import ArrayLike

from companion import _inputs
from companion._inputs import Array
from companion._power_law import fit_power_law
from companion._sphere import multiplicities


def flattened(eigenvalues: ArrayLike, dim: int, j: ArrayLike) -> Array:
    """Return σ_j, the root of the j-th largest eigenvalue, counted with multiplicity.

    Args:
        eigenvalues: Those of the degrees 0, 1, … on the sphere in R^dim. Later degrees
            are taken to have smaller ones.
        j: Indices from 1 up. They may be far too large for the list to be written out.
    """
    values = _inputs.non_negative_list(eigenvalues, "eigenvalues")
    counts = multiplicities(_inputs.count(dim, "dim", minimum=2), len(values) - 1)
    order = np.argsort(-values)[: np.count_nonzero(values)]
    last_index = np.cumsum(counts[order])
    index, size = _inputs.real_array(j, "j"), counts[order].sum()
    if index.min() < 1 or index.max() > size:
        raise ValueError(
            f"j must lie from 1 to {size:g}, the number of positive eigenvalues given, "
            f"got {index.min():g} to {index.max():g}"
        )
    return np.asarray(np.sqrt(values[order][np.searchsorted(last_index, index)]))


def flattened_exponent(eigenvalues: ArrayLike, dim: int, j: ArrayLike) -> float:
    """Fit α in σ_j ≍ j^(−α), at the indices j."""
    return -fit_power_law(j, flattened(eigenvalues, dim, j)).slope


def two_layer_law(dim: int, j: float) -> float:
    """Return the corrected Lemma 7.1's σ_j, for the bias-free two-layer network."""
    dim = _inputs.count(dim, "dim", minimum=2)
    constant = 2 ** (dim / 2) * math.gamma(dim / 2) / math.pi
    index = math.factorial(dim - 1) * _inputs.positive(j, "j")
    return float(constant * index ** (-dim / (2 * (dim - 1))))
