"""Controls: kernels and linear models that are built to have a known spectrum."""

import numpy as np
from scipy.special import ndtr

from companion import _inputs
from companion._inputs import Array, Seed
from companion._noise_operator import NoiseOperator, noise_operator


def planted_kernel(x: Array, decay: float, terms: int = 500) -> Array:
    """The Gram matrix of a kernel with eigenvalues j^(−decay) under N(0, 1)."""
    j = np.arange(1.0, _inputs.count(terms, "terms") + 1)
    waves = np.sqrt(2) * np.cos(np.pi * j * ndtr(x))  # orthonormal, as Φ(x) is uniform
    return np.asarray(waves * j ** -_inputs.positive(decay, "decay") @ waves.T)


def mehler_kernel(x: Array) -> Array:
    """The Gram matrix of a kernel whose eigenfunctions are the Hermite polynomials."""
    r = 0.5  # the eigenvalue of degree k is r^k
    exponent = (2 * r * x * x.T - r**2 * (x**2 + x.T**2)) / (2 * (1 - r**2))
    return np.asarray(np.exp(exponent) / np.sqrt(1 - r**2))


def linear_kernel(x1: Array, x2: Array) -> Array:
    """The tangent kernel of a linear model, whose Jacobian is its inputs."""
    return x1 @ x2.T


def _sizes(count: int, exponent: float, name: str) -> Array:
    return np.arange(1.0, count + 1) ** -_inputs.non_negative(exponent, name)


def planted_inputs(
    n: int, alpha: float, beta: float, test_points: int, *, seed: Seed
) -> tuple[Array, Array]:
    """Draw training and test inputs on which σ_j = j^(−α) and ϱ_j = j^(−β).

    Random rotations hide the planted basis.
    """
    rng, n = _inputs.generator(seed, "planted"), _inputs.count(n, "n")
    left, right = np.linalg.qr(rng.standard_normal((2, n, n)))[0]
    test = rng.standard_normal((_inputs.count(test_points, "test_points"), n))
    train, test = left * _sizes(n, alpha, "alpha"), test * _sizes(n, beta, "beta")
    return train @ right, test @ right


def planted_operator(n: int, alpha: float, beta: float, *, seed: Seed) -> NoiseOperator:
    """Measure M for a linear model on those inputs, from 8n test points."""
    return noise_operator(
        linear_kernel, *planted_inputs(n, alpha, beta, 8 * n, seed=seed)
    )


def shifted_operator(n: int, alpha: float, beta: float, *, seed: Seed) -> NoiseOperator:
    """The same with sampled training inputs, whose σ_j are only near their law.

    Coordinate j of 60 has the size j^(−α) in training and j^(−β) in testing.
    """
    shape = 5 * _inputs.count(n, "n"), 60
    x = _inputs.generator(seed, "shifted").standard_normal(shape)
    train, test = x[:n] * _sizes(60, alpha, "alpha"), x[n:] * _sizes(60, beta, "beta")
    return noise_operator(linear_kernel, train, test)
