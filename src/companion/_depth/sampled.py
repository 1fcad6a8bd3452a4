"""Measure a kernel on a sample: its spectrum, and its learning curve."""

from collections.abc import Callable, Sequence

import numpy as np

from companion._depth.targets import Regression, random_inputs
from companion._gram import falling_eigenvalues
from companion._inputs import Array, Seed
from companion._ridge import ridge_path

RIDGES = np.geomspace(1e-3, 1e3, 25)


def sampled_spectrum(
    kernel: Callable[[Array], Array],
    n: int,
    dim: int,
    *,
    inputs: str = "gaussian",
    seed: Seed,
) -> Array:
    """Estimate a kernel's eigenvalues by those of K/n, on n random inputs."""
    return falling_eigenvalues(kernel(random_inputs(n, dim, inputs, seed=seed)) / n)


def learning_curve(
    kernel: Callable[..., Array],
    train: Regression,
    test: Regression,
    sizes: Sequence[int],
) -> Array:
    """Return the excess risk after the first n samples, for each n in ``sizes``.

    Leave-one-out chooses each ridge, so the test set only measures.
    """
    if max(sizes) > len(train.x):
        raise ValueError(f"sizes must be at most {len(train.x)}, got {max(sizes)}")
    gram, cross = kernel(train.x), kernel(test.x, train.x)
    risks = []
    for n in sizes:
        path = ridge_path(gram[:n, :n], train.y[:n], RIDGES)
        prediction = path.predict(cross[:, :n])[path.best]
        risks.append(np.mean((prediction - test.target) ** 2))
    return np.array(risks)
