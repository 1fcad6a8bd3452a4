"""What is left of a network, and of its kernel, after averaging over x⊥."""

import numpy as np
from scipy.special import ndtr

from companion import _inputs
from companion._depth.shallow import Shallow, tangent_kernel
from companion._inputs import Array, Seed
from companion._relu_kernels import relu_ntk


def conditional_mean(network: Shallow, t: Array) -> Array:
    """E[f(x) given x₁ = t]: each neuron's w⊥·x⊥ acts as a Gaussian bias."""
    centre = on_the_line(network).inputs(np.reshape(t, (-1, 1)))
    spread = np.maximum(np.linalg.norm(network.w[:, 1:], axis=1), 1e-100)
    z = centre / spread
    outputs = centre * ndtr(z) + spread * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    return np.asarray(outputs @ network.a)


def on_the_line(network: Shallow) -> Shallow:
    """The network in one dimension that keeps only each neuron's weight on x₁."""
    return Shallow(network.a, network.w[:, :1], network.b)


def half_line_weights(network: Shallow) -> tuple[float, float]:
    """Σ(a² + w₁²) over the neurons with w₁ > 0, and over those with w₁ < 0."""
    along = network.w[:, 0]
    mass = network.a**2 + along**2
    return float(mass[along > 0].sum()), float(mass[along < 0].sum())


def perpendicular_ratio(network: Shallow, x1: Array, x2: Array) -> float:
    """The part of the tangent kernel that depends on x⊥, over the rest, in norm."""
    kept = tangent_kernel(on_the_line(network), x1[:, :1], x2[:, :1])
    if not kept.any():
        raise ValueError("network must have a neuron that fires on both x1 and x2")
    dropped = tangent_kernel(network, x1, x2) - kept
    return float(np.linalg.norm(dropped) / np.linalg.norm(kept))


def averaged_kernel(
    network: Shallow, t: Array, draws: int = 20, *, seed: Seed
) -> Array:
    """The tangent kernel on t × t, averaged over sampled x⊥ and x⊥′.

    Each draw is paired with its negative, which cancels most of the sampling error.
    """
    shape = 2, _inputs.count(draws, "draws"), network.w.shape[1] - 1
    first, second = (
        np.array([[along, *rest] for along in t for rest in [*side, *-side]])
        for side in _inputs.generator(seed, "averaging").standard_normal(shape)
    )
    values = tangent_kernel(network, first, second)
    return np.asarray(values.reshape(len(t), 2 * draws, len(t), -1).mean(axis=(1, 3)))


def distance_from_ntk(kernel: Array, t: Array) -> float:
    """A kernel's relative distance on t × t from any multiple of Θ₁ plus a constant."""
    values = np.ravel(kernel)
    basis = np.column_stack([relu_ntk(t[:, None]).ravel(), np.ones(len(values))])
    nearest = basis @ np.linalg.lstsq(basis, values)[0]
    return float(np.linalg.norm(values - nearest) / np.linalg.norm(values))
