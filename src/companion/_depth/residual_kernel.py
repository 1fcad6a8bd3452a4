"""The tangent kernel of the infinitely wide residual network in ``networks.py``."""

import numpy as np
from numpy.typing import ArrayLike

from companion import _inputs
from companion._inputs import Array
from companion._relu_kernels import half_angles, input_pair, polar


def residual_ntk(
    x1: ArrayLike, x2: ArrayLike, *, depth: int, bias_std: float = 0.0
) -> Array:
    """Return the (n, m) kernel of ``depth`` blocks h + W₂(W₁h)₊/√depth."""
    first, second = input_pair(x1, x2)
    depth = _inputs.count(depth, "depth")
    bias = _inputs.non_negative(bias_std, "bias_std")
    (size1, units1), (size2, units2) = (polar(x, 1.0, bias) for x in (first, second))
    return np.outer(size1, size2) * of_angle(2 * half_angles(units1, units2)[0], depth)


def of_angle(angle: Array, depth: int) -> Array:
    """The kernel between two embedded inputs of unit size, at this angle."""
    # Haversines, since a cosine near 1 has lost half of the angle's digits.
    haversine, variance = np.sin(angle / 2) ** 2, 1.0
    ntk = cos = 1 - 2 * haversine
    for _ in range(depth):
        sin = 2 * np.sqrt(haversine * (1 - haversine))
        gates = 1 - angle / np.pi
        branch = sin / np.pi + gates * cos
        # The paths through W₁ and earlier layers, and then the gradient of W₂.
        ntk = ntk + (gates * (ntk + variance * cos) + variance * branch) / depth
        lost = (sin - angle * cos) / (2 * np.pi * (depth + 1))
        haversine = np.maximum(haversine - lost, 0)
        angle, cos = 2 * np.arcsin(np.sqrt(haversine)), 1 - 2 * haversine
        variance *= 1 + 1 / depth
    return np.asarray(ntk + variance * cos)
