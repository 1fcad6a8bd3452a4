"""One large gradient step, and what it does to the first layer."""

import copy

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from companion import _inputs


def one_step(network: nn.Module, x: ArrayLike, y: ArrayLike, size: float) -> nn.Module:
    """Return a copy after one gradient step on the squared error, in all its layers.

    The learning rate is such that the first layer's weights move by ``size`` times
    their own length. So a size near 0 is the lazy regime, and from 1 up the rich one.
    """
    inputs = torch.tensor(_inputs.real_matrix(x, "x", "(n, dim)"))
    labels = torch.tensor(_inputs.real_array(y, "y"))
    if labels.shape != inputs.shape[:1]:
        raise ValueError(
            f"y must have shape ({len(inputs)},), got {tuple(labels.shape)}"
        )
    stepped = copy.deepcopy(network).double()
    parameters = list(stepped.parameters())
    loss = (stepped(inputs).reshape(-1) - labels).square().mean()
    gradients = torch.autograd.grad(loss, parameters)
    if not gradients[0].any():
        raise ValueError("the first layer's gradient is zero, so no step can move it")
    size = _inputs.non_negative(size, "size")
    with torch.no_grad():
        rate = size * parameters[0].norm() / gradients[0].norm()
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter.sub_(rate * gradient)
    return stepped


def first_layer(network: nn.Module) -> Tensor:
    """The neurons' weights, one row each."""
    return next(network.parameters()).detach()


def target_share(network: nn.Module) -> float:
    """The share of the first layer's squared weights that lies along the first axis."""
    squares = first_layer(network).square()
    return float(squares[:, 0].sum() / squares.sum())
