"""A search for a counterexample to Lemma 7."""

import numpy as np
from numpy.typing import ArrayLike

from companion import _inputs
from companion._inputs import Array, Seed
from companion.xor._moments import symmetric_relu_moments


def worst_ratios(shifts: ArrayLike, sizes: ArrayLike, chances: ArrayLike) -> Array:
    """Return left side over right: for the mean, the lemma and its sharpened form.

    Each is the largest over all pairs of ``shifts``, and the lemma has C = 1.
    """
    t = _inputs.real_array(shifts, "shifts")
    if t.ndim != 1 or len(t) < 2 or len(np.unique(t)) < len(t):
        raise ValueError(f"shifts must be two or more different numbers, got {t}")
    mean, variance = symmetric_relu_moments(t, sizes, chances)
    i, j = np.triu_indices(len(t), k=1)
    distance, size = np.abs(t[i] - t[j]), np.dot(sizes, chances)
    slope = np.abs(variance[i] - variance[j]) / distance
    ratios = [
        np.abs(mean[i] - mean[j]) / distance,
        slope / (np.abs(t[i]) + np.abs(t[j]) + size),
        slope / size,
    ]
    return np.asarray(np.max(ratios, axis=1))


def random_case(shifts: int, *, seed: Seed) -> tuple[Array, Array, Array]:
    """Draw the arguments of :func:`worst_ratios`, with spikes and heavy tails."""
    rng = _inputs.generator(seed, "shift bounds")
    sizes, weights = rng.lognormal(sigma=2, size=(2, int(rng.integers(1, 7))))
    chances = weights / weights.sum()
    # Dense near the kink, and reaching far beyond the noise on both sides.
    places = np.linspace(-7, 7, _inputs.count(shifts, "shifts", 2)) + rng.uniform()
    return sizes @ chances * np.sinh(places) / 30, sizes, chances
