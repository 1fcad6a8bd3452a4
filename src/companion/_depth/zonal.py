"""The ReLU kernels on a sphere, as functions of the cosine."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import gammaln

from companion import _inputs
from companion._inputs import Array
from companion._relu_kernels import relu_ntk


def zonal_kernel(
    kernel: Callable[..., Array] = relu_ntk, **options: float
) -> Callable[[Array], Array]:
    """Restrict ``relu_ntk`` or ``relu_nngp`` to the sphere of radius √dim.

    The result is the same function of the cosine in every dimension, so two suffice.
    """

    def of_cosine(t: Array) -> Array:
        points = np.column_stack([t, np.sqrt((1 - t) * (1 + t))]) * math.sqrt(2)
        return kernel([[math.sqrt(2), 0]], points, **options).ravel()

    return of_cosine


def two_layer_eigenvalues(dim: int, max_degree: int) -> Array:
    """The closed form of the bias-free two-layer NTK's eigenvalue at each degree."""
    dim = _inputs.count(dim, "dim", minimum=2)
    degree = np.arange(_inputs.count(max_degree, "max_degree", minimum=1) + 1)
    even = degree[::2]
    # The density of one coordinate at 0, times |P_l(0)|.
    logs = gammaln(dim / 2) + gammaln((even + 1) / 2) - gammaln((even + dim - 1) / 2)
    at_equator = np.exp(logs) / np.pi
    gap = (even - 1.0) * (even + dim - 1)

    eigenvalues = np.zeros(len(degree))
    eigenvalues[1] = 2 / dim
    eigenvalues[::2] = 4 * at_equator**2 * (gap + 2 * dim) / gap**2
    return eigenvalues
