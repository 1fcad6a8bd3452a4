"""Networks that meet a statement's hypotheses and break its conclusion."""

import copy
from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from companion import _inputs
from companion._depth.networks import Dense, Network, fully_connected, residual
from companion._inputs import Seed


def deepened(network: Network, extra: int) -> Network:
    """Return a copy of a fully connected network with ``extra`` layers h ↦ (Ih)₊."""
    deeper = copy.deepcopy(network)
    width = deeper.readout.linear.in_features
    for _ in range(_inputs.count(extra, "extra", 0)):
        layer = Dense(width, width, 1.0, 0.0, np.random.default_rng(0))
        layer.linear.weight = nn.Parameter(torch.eye(width).double() / layer.before)
        deeper.blocks.append(nn.Sequential(layer, nn.ReLU()))
    return deeper


def one_neuron_residual(signs: Sequence[int]) -> Network:
    """Return the residual network of width 1 whose branch k is sign_k·h₊/√L."""
    network = residual(1, 1, len(signs), seed=0)
    # The embedding, each branch's two layers and the readout. A second layer has √2.
    weights = [1, *(w for sign in signs for w in (1, sign / 2**0.5)), 1]
    nn.utils.vector_to_parameters(torch.tensor(np.array(weights)), network.parameters())
    return network


def aligned_network(dim: int, width: int, *, seed: Seed) -> Network:
    """Draw one hidden layer whose neurons are all multiples of the first axis."""
    network = fully_connected(dim, width, 1, seed=seed)
    next(network.parameters()).detach()[:, 1:] = 0
    return network
