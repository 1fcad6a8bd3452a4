"""The spectrum that ridge regression meets inside the true subspace."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from companion import _inputs
from companion._depth.line import line_spectrum
from companion._depth.spectra import Modes, gaussian_modes
from companion._depth.targets import RoughLink
from companion._relu_kernels import relu_ntk


def oracle_modes(links: Sequence[RoughLink], rank: int, frequency: int) -> list[Modes]:
    """Expand each link in the eigenbasis of the NTK with biases, on N(0, I_rank).

    A link's waves above ``frequency`` count as never learned.
    """
    if _inputs.count(rank, "rank") > 1:
        return gaussian_modes(links, rank, bias_std=1.0, frequency=frequency)
    points = 7 * _inputs.count(frequency, "frequency")  # three to the shortest wave
    line = line_spectrum(partial(relu_ntk, bias_std=1.0), points)
    eigenvalues = np.append(line.eigenvalues, 0)

    def project(link: RoughLink) -> Modes:
        overlaps = line.coefficients(link.up_to(frequency)(line.nodes))
        power = np.append(overlaps**2, np.sum(link.amplitudes[frequency:] ** 2) / 2)
        return Modes(eigenvalues, np.ones(points + 1), power)

    return [project(link) for link in links]


def mean_modes(
    groups: Sequence[Sequence[RoughLink]], rank: int, frequency: int
) -> list[Modes]:
    """The same for groups of links, with the power averaged over each group.

    At any one ridge the estimated risk is linear in the power, so this averages it.
    """
    modes = oracle_modes([link for group in groups for link in group], rank, frequency)
    ends = np.cumsum([len(group) for group in groups])
    powers = np.split(np.array([one.power for one in modes]), ends[:-1])
    return [replace(modes[0], power=power.mean(axis=0)) for power in powers]
