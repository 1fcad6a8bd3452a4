"""Pass between a three-layer network and the four-point model of its training."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from companion._common.checked import Array
from companion.xor._data import CENTRES, Sample
from companion.xor._networks import ReLUNetwork


class State(NamedTuple):
    """The model's variables. Any leading axes count independent draws.

    Attributes:
        c: The length of each cluster's first hidden vector, of shape (4, 1).
        b: The second layer's weights along those vectors, of shape (4, width).
        a: The output weights, of shape (1, width).
    """

    c: Array
    b: Array
    a: Array


def state_of(network: ReLUNetwork, data: Sample) -> State:
    """Read the variables off a network, with each cluster at its mean hidden vector."""
    first, second, output = network.weights()
    hidden = np.maximum(data.x @ first.T, 0)
    means = np.array([hidden[data.component == k].mean(axis=0) for k in range(4)])
    lengths = np.linalg.norm(means, axis=1, keepdims=True)
    return State(lengths, means @ second.T / lengths, output)


def network_of(state: State, normalise: bool, tilt: float = 0.0) -> ReLUNetwork:
    """Build the float64 network in the plane that has one aligned neuron a cluster.

    With a ``tilt``, the first neuron points along μ₁ + tilt·μ₂ instead.
    """
    c, b, a = state
    directions = CENTRES.copy()
    directions[0] += tilt * CENTRES[2]
    return ReLUNetwork([c * directions / 2, b.T.copy(), a], normalise)


def fast_forward(
    step: Callable[[State, float], State], state: State, rate: float, steps: int
) -> State:
    """Approximate many steps without decay by few; ``step`` takes a state and a rate.

    The first 200 steps are taken one by one. After them the gradient fades like
    1/t, so one long step can stand for t/200 short ones.
    """
    done = 0
    while done < steps:
        stride = min(1 + done // 200, steps - done)
        state = step(state, stride * rate)
        done += stride
    return state
