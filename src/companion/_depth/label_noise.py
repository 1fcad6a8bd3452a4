"""The test error that label noise causes in an interpolant: measured and predicted."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from companion import _inputs
from companion._inputs import Array, Seed
from companion._spectral_risk import spectral_risk
from companion._sphere import sphere_spectrum


def resampled_errors(
    gram: ArrayLike, cross_gram: ArrayLike, draws: int, *, seed: Seed
) -> Array:
    """Interpolate pure standard Gaussian noise again and again; return each test error.

    ``cross_gram`` has a row for each test point. The operator M plays no part here.
    """
    kernel = _inputs.real_matrix(gram, "gram", "(n, n)")
    cross = _inputs.real_matrix(cross_gram, "cross_gram", "(m, n)")
    shape = len(kernel), _inputs.count(draws, "draws")
    noise = _inputs.generator(seed, "label noise").standard_normal(shape)
    predictions = cross @ np.linalg.lstsq(kernel, noise)[0]
    return np.asarray(np.mean(predictions**2, axis=0))


def error_bound(eigenvalues: ArrayLike, delta: ArrayLike) -> Array:
    """The error that unit noise exceeds with chance at most δ, given M's spectrum."""
    mu = _inputs.non_negative_list(eigenvalues, "eigenvalues")
    chance = _inputs.real_array(delta, "delta")
    if not np.all((chance > 0) & (chance < 1)):
        raise ValueError(f"delta must lie strictly between 0 and 1, got {chance}")
    u = -np.log(chance)
    return np.asarray(mu.sum() + 2 * np.linalg.norm(mu) * np.sqrt(u) + 2 * mu.max() * u)


def predicted_trace(
    kernel: Callable[[Array], Array], dim: int, n: ArrayLike, max_degree: int = 40
) -> Array:
    """Return the spectral estimate of tr M: the risk of interpolating unit noise.

    ``kernel`` is a function of the cosine on the sphere in R^dim. The degrees up to
    ``max_degree`` must hold far more than n harmonics.
    """
    spectrum = sphere_spectrum(kernel, dim, max_degree)
    values = np.where(spectrum.resolved, spectrum.eigenvalues, 0)
    # The harmonics left out are never learned, so together they act as a ridge.
    rest = kernel(np.ones(1))[0] - values @ spectrum.multiplicities
    return spectral_risk(
        values,
        np.zeros_like(values),
        n,
        noise_variance=1,
        ridge=max(rest, 0),
        multiplicities=spectrum.multiplicities,
    ).risk
