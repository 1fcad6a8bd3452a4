"""The spectrum of a kernel on the line, under a standard Gaussian."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import eval_hermitenorm

from companion import _inputs
from companion._inputs import Array


@dataclass(frozen=True)
class LineSpectrum:
    """A kernel's eigenpairs under N(0, 1), in falling order.

    Attributes:
        nodes: The grid of inputs t.
        mass: The probability of each node.
        eigenvalues: Of shape (nodes,).
        functions: Column j is eigenfunction j on the nodes, of mean square 1.
    """

    nodes: Array
    mass: Array
    eigenvalues: Array
    functions: Array

    def coefficients(self, values: Array) -> Array:
        """Expand a function in the eigenfunctions, from its values at the nodes."""
        return np.asarray((self.mass * values) @ self.functions)


def line_spectrum(kernel: Callable[[Array], Array], points: int) -> LineSpectrum:
    """Solve E[k(t, t′)·e(t′)] = λ·e(t) for a Gaussian t′, on an even grid over ±7.

    ``kernel`` maps inputs of shape (n, 1) to their Gram matrix. With a kink on its
    diagonal, eigenvalue j has a relative error of order (j/points)².
    """
    points = _inputs.count(points, "points", minimum=2)
    nodes = 14 * ((np.arange(points) + 0.5) / points - 0.5)
    mass = np.exp(-(nodes**2) / 2)
    mass /= mass.sum()
    root = np.sqrt(mass)
    values, vectors = np.linalg.eigh(kernel(nodes[:, None]) * np.outer(root, root))
    functions = vectors[:, ::-1] / root[:, None]
    return LineSpectrum(nodes, mass, np.maximum(values[::-1], 0), functions)


def hermite_overlap(spectrum: LineSpectrum, degree: int) -> float:
    """A Hermite polynomial's largest squared correlation with any eigenfunction."""
    polynomial = eval_hermitenorm(_inputs.count(degree, "degree", 0), spectrum.nodes)
    power = spectrum.coefficients(polynomial) ** 2
    return float(power.max() / power.sum())
