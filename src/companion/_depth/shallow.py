"""A two-layer ReLU network as plain arrays, with its tangent kernel."""

from dataclasses import dataclass

import numpy as np

from companion import _inputs
from companion._inputs import Array, Seed


@dataclass(frozen=True)
class Shallow:
    """f(x) = Σ a_j·(w_j·x + b_j)₊, with a of shape (p,) and w of shape (p, dim).

    ``b`` is None where the biases are no parameters. The paper's factor p^(−1/2) is
    absorbed into the weights, and the target's direction is the first axis.
    """

    a: Array
    w: Array
    b: Array | None = None

    def __post_init__(self) -> None:
        width = len(_inputs.real_matrix(self.w, "w", "(width, dim)"))
        for name, value in [("a", self.a), ("b", self.offsets)]:
            if _inputs.real_array(value, name).shape != (width,):
                raise ValueError(
                    f"{name} must have one entry for each of the {width} rows of w, "
                    f"got shape {np.shape(value)}"
                )

    def __call__(self, x: Array) -> Array:
        return np.maximum(self.inputs(x), 0) @ self.a

    @property
    def offsets(self) -> Array:
        """The biases, or zeros if there are none."""
        return np.zeros(len(self.w)) if self.b is None else self.b

    def inputs(self, x: Array) -> Array:
        """Each neuron's w·x + b, of shape (n, p)."""
        points = _inputs.real_matrix(x, "x", "(n, dim)")
        if points.shape[1] != self.w.shape[1]:
            raise ValueError(
                f"x must have the {self.w.shape[1]} columns of w, got {points.shape}"
            )
        return points @ self.w.T + self.offsets

    def flat(self) -> Array:
        """All the parameters in one vector: a, then w by rows, then any b."""
        return np.concatenate(
            [self.a, self.w.ravel(), [] if self.b is None else self.b]
        )

    def with_flat(self, vector: Array) -> "Shallow":
        """A network of this shape, from the vector that ``flat`` would return."""
        a, w, b = np.split(vector, [len(self.a), len(self.a) + self.w.size])
        return Shallow(a, w.reshape(self.w.shape), None if self.b is None else b)


def random_shallow(
    dim: int, width: int, scale: float, *, biases: bool, seed: Seed
) -> Shallow:
    """Draw every parameter from a Gaussian with the standard deviation ``scale``."""
    shape = (_inputs.count(width, "width"), _inputs.count(dim, "dim") + 2)
    draws = _inputs.generator(seed, "shallow").standard_normal(shape)
    draws *= _inputs.positive(scale, "scale")
    b = draws[:, -1] if _inputs.flag(biases, "biases") else None
    return Shallow(draws[:, 0], draws[:, 1:-1], b)


def misalignment(network: Shallow) -> float:
    """The share of Σ‖w_j‖² that lies off the target's direction."""
    if not network.w.any():
        raise ValueError("network must have a weight that is not zero")
    return float(np.sum(network.w[:, 1:] ** 2) / np.sum(network.w**2))


def tangent_features(network: Shallow, x: Array) -> Array:
    """The gradient of f at each input, of shape (n, parameters), in ``flat`` order."""
    inputs = network.inputs(x)
    gates = (inputs > 0) * network.a
    by_w = (gates[:, :, None] * x[:, None, :]).reshape(len(x), -1)
    by_b = [] if network.b is None else [gates]
    return np.hstack([np.maximum(inputs, 0), by_w, *by_b])


def tangent_kernel(network: Shallow, x1: Array, x2: Array) -> Array:
    """∇f(x)·∇f(x′) over all the parameters, of shape (n, m)."""
    first, second = network.inputs(x1), network.inputs(x2)
    outputs = np.maximum(first, 0) @ np.maximum(second, 0).T
    gates = ((first > 0) * network.a**2) @ (second > 0).T
    return np.asarray(outputs + gates * (x1 @ x2.T + (network.b is not None)))
