"""Estimate the subspace that a target depends on, and regress within it.

A basis has orthonormal rows, and the true subspace is that of the first axes.
"""

from dataclasses import replace

import numpy as np

from companion._depth.learners import (
    Predictor,
    excess_risk,
    leading_directions,
    learned_directions,
    ntk_ridge,
)
from companion._depth.shallow import Shallow
from companion._depth.targets import Regression
from companion._inputs import Array


def moment_subspace(data: Regression, rank: int) -> Array:
    """Return the leading eigenvectors of the mean of y·(xxᵀ − I)."""
    moments = (data.x.T * data.y) @ data.x / len(data.y)
    return leading_directions(moments - data.y.mean() * np.eye(len(moments)), rank)


def tilt(basis: Array) -> float:
    """Return the sum of the squared sines of the angles to the true subspace."""
    return float(np.sum(basis[:, len(basis) :] ** 2))


def subspace_ridge(
    basis: Array, train: Regression, validation: Regression
) -> Predictor:
    """Ridge regression with the NTK of the projected inputs."""
    fit = ntk_ridge(
        *(replace(part, x=part.x @ basis.T) for part in (train, validation))
    )
    return lambda x: fit(x @ basis.T)


def moment_ridge(
    train: Regression, validation: Regression, rank: int, points: int
) -> Predictor:
    """Take the subspace from all the moments, and fit on the first ``points`` rows."""
    few = (
        Regression(part.x[:points], part.target[:points], part.y[:points])
        for part in (train, validation)
    )
    return subspace_ridge(moment_subspace(train, rank), *few)


def compare_subspaces(
    network: Shallow,
    rank: int,
    train: Regression,
    validation: Regression,
    test: Regression,
    *,
    ridge: bool,
) -> dict[str, float]:
    """Return a network's risk and two tilts; with ``ridge``, also two fits' risks."""
    basis = learned_directions(network, train.x, rank)
    fits: dict[str, Predictor] = {"network": network}
    if ridge:
        fits["oracle"] = subspace_ridge(np.eye(*basis.shape), train, validation)
        fits["two-stage"] = subspace_ridge(basis, train, validation)
    return {name: excess_risk(fit, test) for name, fit in fits.items()} | {
        "tilt, network": tilt(basis),
        "tilt, moments": tilt(moment_subspace(train, rank)),
    }
