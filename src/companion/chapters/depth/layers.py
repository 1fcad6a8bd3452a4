"""A network's Jacobians, one layer at a time: by parameter, and by hidden state."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from companion._common import checked
from companion._common.checked import Array
from companion.chapters.depth.networks import Attention, Network


def layer_grams(network: nn.Module, x: ArrayLike, x2: ArrayLike | None = None) -> Array:
    """Return B_k·B_kᵀ for each linear layer k, where B_k is its block of the Jacobian.

    The result has shape (layers, n, n), or (layers, n, m) between x and x2. Unlike
    :func:`companion.empirical_ntk` this needs one output, and every parameter in an
    ``nn.Linear`` that runs once. In return it costs a single backward pass, which
    matters inside a training loop and over a grid.
    """
    sets = [checked.real_matrix(x, "x", "(n, dim)")]
    sets += [] if x2 is None else [checked.real_matrix(x2, "x2", "(m, dim)")]
    inputs = torch.tensor(np.vstack(sets))
    rows, columns = slice(len(sets[0])), slice(-len(sets[-1]), None)
    layers = [m for m in network.modules() if isinstance(m, nn.Linear)]
    calls: list[tuple[nn.Linear, Tensor, Tensor]] = []

    def record(layer: nn.Linear, given: tuple[Tensor], output: Tensor) -> Tensor:
        calls.append((layer, given[0].detach(), output))
        return output.clone()  # which an in-place ReLU may overwrite

    hooks = [layer.register_forward_hook(record) for layer in layers]
    try:
        with torch.enable_grad():
            outputs = network(inputs)
    finally:
        for hook in hooks:
            hook.remove()
    used = sorted(id(p) for layer, _, _ in calls for p in layer.parameters())
    if used != sorted(id(p) for p in network.parameters() if p.requires_grad):
        raise ValueError(
            "network must keep every parameter trainable, in an nn.Linear that runs "
            "once; use empirical_ntk for any other"
        )
    if outputs.numel() != len(inputs):
        raise ValueError(
            f"network must give one output a sample, got shape {tuple(outputs.shape)}"
        )
    slopes = torch.autograd.grad(
        outputs, [output for _, _, output in calls], torch.ones_like(outputs)
    )
    grams = [
        _block_gram(given, slope, layer.bias is not None, rows, columns)
        for (layer, given, _), slope in zip(calls, slopes, strict=True)
    ]
    return torch.stack(grams).numpy()


def _block_gram(
    given: Tensor, slope: Tensor, has_bias: bool, i: slice, j: slice
) -> Tensor:
    """Return B[i]·B[j]ᵀ from a layer's inputs and the slopes at its outputs."""
    if given.ndim == 2:
        return (slope[i] @ slope[j].T) * (given[i] @ given[j].T + has_bias)
    if has_bias:
        given = nn.functional.pad(given, (0, 1), value=1.0)
    # A weight that all tokens share has the sum of their gradients.
    block = (slope.flatten(1, -2).mT @ given.flatten(1, -2)).flatten(1)
    return block[i] @ block[j].T


def state_jacobian(network: Network, x: ArrayLike) -> Array:
    """Return ∂(last hidden state)/∂(first hidden state) at the one input x."""
    point = torch.tensor(checked.real_array(x, "x"))
    if point.ndim != 1:
        raise ValueError(f"x must have shape (dim,), got {tuple(point.shape)}")
    first, *later = network.blocks
    state = first(point).detach()
    # Row i is the gradient of coordinate i, so one pass over copies gives all rows.
    copies = state.expand(len(state), -1).clone().requires_grad_()
    with torch.enable_grad():
        diagonal = nn.Sequential(*later)(copies).trace()
    return np.asarray(torch.autograd.grad(diagonal, copies)[0].numpy())


def stored_jacobian(network: nn.Module, x: ArrayLike) -> Array:
    """Return every gradient, one sample at a time: slow, but it assumes nothing."""
    points = torch.tensor(checked.real_matrix(x, "x", "(n, dim)"))
    parameters = list(network.parameters())
    rows = (torch.autograd.grad(network(point), parameters) for point in points)
    return np.array([torch.cat([part.ravel() for part in row]).numpy() for row in rows])


def _attention(network: Network) -> Attention:
    found = [module for module in network.modules() if isinstance(module, Attention)]
    if not found:
        raise ValueError("network must be a transformer, but has no attention layer")
    return found[0]


def attention_parts(network: Network, x: Array) -> tuple[Array, Array, Array]:
    """Return the first attention layer's queries, keys and weights at the inputs x.

    The leading axes of each are samples, heads and tokens.
    """
    attention, seen = _attention(network), []
    with attention.register_forward_pre_hook(lambda _, given: seen.extend(given)):
        network(torch.tensor(checked.real_matrix(x, "x", "(n, dim)")))
    parts = *attention.queries_with_keys(seen[0]), attention.weights(seen[0])
    queries, keys, weights = (part.detach().numpy() for part in parts)
    return queries, keys, weights


def softmax_share(network: Network, x: Array) -> float:
    """Return the part of tr JJᵀ that comes from the queries and the keys."""
    if _attention(network).queries_and_keys is None:
        return 0.0
    traces = np.trace(layer_grams(network, x), axis1=1, axis2=2)
    return float(traces[1] / traces.sum())  # they run second, after the embedding
