"""Where a layer puts the two clusters of each class."""

import numpy as np
from numpy.typing import ArrayLike

from companion import _inputs
from companion._collapse import nc1
from companion._inputs import Array
from companion.xor._data import Sample


def _cluster_means(features: ArrayLike, data: Sample) -> tuple[Array, Array]:
    """The centred features, and their mean in each of the four clusters."""
    rows = _inputs.real_matrix(features, "features", "(n, width)")
    rows = rows - rows.mean(axis=0)
    return rows, np.array([rows[data.component == k].mean(axis=0) for k in range(4)])


def gap_share(features: ArrayLike, data: Sample) -> float:
    """Return the share of Tr Σ_W that is the gap between a class's two clusters."""
    rows, means = _cluster_means(features, data)
    scatter = nc1(rows, data.clean)
    if scatter == 0:
        raise ValueError("features must vary within a class, but each is one point")
    return nc1(means[data.component], data.clean) / scatter


def cluster_view(features: ArrayLike, data: Sample) -> tuple[Array, Array]:
    """Return each sample's place between the classes, and between its class's clusters.

    The unit is half the distance between the class means.
    """
    rows, means = _cluster_means(features, data)
    half_gap = (means[0] + means[1]) / 2
    unit = np.linalg.norm(half_gap)
    joins = means[[0, 2]] - means[[1, 3]]
    lengths = np.linalg.norm(joins, axis=1, keepdims=True)
    joins /= np.where(lengths > 0, lengths, 1)  # merged clusters have no line between
    within = rows - np.outer(data.clean, half_gap)
    up = np.vecdot(within, joins[data.component // 2])
    return rows @ half_gap / unit**2, up / unit
