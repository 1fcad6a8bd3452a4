"""How much a transformer's first attention layer is at work."""

import numpy as np
import torch

from companion import _inputs
from companion._depth.layers import layer_grams
from companion._depth.networks import Attention, Network
from companion._inputs import Array


def _attention(network: Network) -> Attention:
    found = [module for module in network.modules() if isinstance(module, Attention)]
    if not found:
        raise ValueError("network must be a transformer, but has no attention layer")
    return found[0]


def top_weight(network: Network, x: Array) -> float:
    """Return a token's greatest attention weight, averaged over tokens and samples."""
    attention, seen = _attention(network), []
    with attention.register_forward_pre_hook(lambda _, given: seen.extend(given)):
        network(torch.tensor(_inputs.real_matrix(x, "x", "(n, dim)")))
    return float(attention.weights(seen[0]).detach().amax(dim=-1).mean())


def softmax_share(network: Network, x: Array) -> float:
    """Return the part of tr JJᵀ that comes from the queries and the keys."""
    if _attention(network).queries_and_keys is None:
        return 0.0
    traces = np.trace(layer_grams(network, x), axis1=1, axis2=2)
    return float(traces[1] / traces.sum())  # they run second, after the embedding
