"""How nearly training passes label noise on as the linearised network would."""

import numpy as np
import torch
from torch import nn

from companion._depth.interpolation import interpolate
from companion._empirical_ntk import empirical_ntk
from companion._inputs import Array
from companion._ridge import ridge_path


def trained_over_linear(
    start: nn.Module, x: Array, target: Array, noise: Array, x_test: Array
) -> tuple[float, bool]:
    """Return the error that ``noise`` adds in training, over Q; and if both runs fit.

    The network interpolates the target with the noise and without it. Q is the test
    error that the same noise causes in the second network's linearisation.
    """
    clean, noisy = (
        interpolate(start, x, y, tolerance=1e-6) for y in (target, target + noise)
    )
    test = torch.tensor(x_test)
    change = (noisy.network(test) - clean.network(test)).detach().numpy()
    fit = ridge_path(empirical_ntk(clean.network, x), noise, ridges=[0])
    linear = fit.predict(empirical_ntk(clean.network, x_test, x))
    ratio = np.mean(change**2) / np.mean(linear**2)
    return float(ratio), clean.interpolates and noisy.interpolates
