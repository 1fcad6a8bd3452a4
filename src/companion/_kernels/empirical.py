"""The tangent kernel of a torch model, at its present parameters."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from numpy.typing import NDArray

from companion._common import checked, memory

if TYPE_CHECKING:
    from torch import nn

T = TypeVar("T")


def empirical_ntk(
    model: nn.Module,
    x1: Any,
    x2: Any = None,
    *,
    outputs: str = "trace",
    probes: int | None = None,
    seed: checked.Seed = 0,
    dtype: Any = None,
    progress: bool = True,
) -> NDArray[Any]:
    """Return Θ(x, x′) = J(x)J(x′)ᵀ, for the Jacobian J over trainable parameters.

    A private copy of the model runs in eval mode, so the model itself is only read.
    Linear layers, convolutions and embeddings take a layer-wise formula, and every
    other parameter takes autograd. That route is compared with plain autograd on a few
    samples, and gives way to a slower one if they differ; the logger ``"companion"``
    says at level INFO which ran, and why. If the gradients do not account for a finite
    change in the output, the model is refused. So is a job that cannot fit in memory;
    the environment variable ``COMPANION_MEMORY_GIB`` sets the limit.
    See ``book/guides/kernel-and-forecast.md`` and ``book/models.md``.

    Args:
        model: Maps a batch to a tensor, or to an output with ``logits``, that has k
            numbers for each sample.
        x1: n samples along the first axis: an array, a tuple or a dict of arrays, a
            Dataset or a DataLoader. Labels among them are left out.
        x2: m samples; ``x1`` by default.
        outputs: ``"trace"`` sums the k outputs' own kernels, to shape (n, m).
            ``"full"`` keeps every pair of outputs, in shape (n, m, k, k).
        probes: Estimate the trace without bias from this many random directions in
            output space, at the cost of so many outputs. The error falls as
            1/√probes. With k or more, the exact trace is cheaper, and is returned.
        seed: Chooses those directions. Keep it fixed to compare two kernels.
        dtype: The precision of the computation and the result: float32, or by default
            float64, whatever the model's own. Long sums are always in float64.
        progress: Show a bar once the work has taken two seconds.

    Example:
        >>> import torch
        >>> from companion import empirical_ntk
        >>> empirical_ntk(torch.nn.Linear(2, 1), [[1, 0], [1, 2]]).tolist()
        [[2.0, 2.0], [2.0, 6.0]]
    """
    from companion._kernels.tangent import Tangent  # this loads torch

    return _measure(
        Tangent.kernel, model, x1, x2, outputs, probes, seed, dtype, progress
    )


def layerwise_ntk(
    model: nn.Module,
    x1: Any,
    x2: Any = None,
    *,
    outputs: str = "trace",
    probes: int | None = None,
    seed: checked.Seed = 0,
    dtype: Any = None,
    progress: bool = True,
) -> dict[str, NDArray[Any]]:
    """Return each module's share of the tangent kernel, by the module's name.

    The kernel is a sum over parameters, so the shares add up to :func:`empirical_ntk`,
    whose arguments these are. A module has a share if it holds a trainable parameter
    itself, and not only through its children. The model's own name is ``""``, and a
    tied weight counts for the first module that holds it.
    See ``book/guides/lazy-to-rich.md``.

    Example:
        >>> import torch
        >>> from companion import layerwise_ntk
        >>> model = torch.nn.Sequential(torch.nn.Linear(2, 1), torch.nn.PReLU())
        >>> _ = torch.nn.init.ones_(model[0].weight), model[0].bias.data.zero_()
        >>> shares = layerwise_ntk(model, [[1, 2], [-2, 0]])
        >>> {name: share.diagonal().tolist() for name, share in shares.items()}
        {'0': [6.0, 0.3125], '1': [0.0, 4.0]}
    """
    from companion._kernels.tangent import Tangent  # this loads torch

    return _measure(
        Tangent.shares, model, x1, x2, outputs, probes, seed, dtype, progress
    )


def _measure(
    method: Callable[..., T],
    model: nn.Module,
    x1: Any,
    x2: Any,
    outputs: str,
    probes: int | None,
    seed: checked.Seed,
    dtype: Any,
    progress: bool,
) -> T:
    from companion._kernels.tangent import Tangent, measure

    full = checked.one_of(outputs, "outputs", ("trace", "full")) == "full"
    show, random = checked.flag(progress, "progress"), checked.generator(seed, "probes")
    if probes is not None:
        probes = checked.count(probes, "probes")
        if full:
            raise ValueError(
                "probes estimate the trace, so outputs must be 'trace', got 'full'"
            )

    def job(tangent: Tangent) -> T:
        sets, signs = list(tangent.sets.values()), None
        if probes is not None and probes < tangent.outputs:
            shape = probes, tangent.outputs
            memory.require(16 * math.prod(shape), f"{probes:,} probes", "pass fewer")
            # The mean of vvᵀ is the identity, so that of vᵀΘv is the trace of Θ.
            signs = random.choice([-1.0, 1.0], shape) / math.sqrt(probes)
        return method(tangent, sets[0], sets[-1], full, show, signs)

    data = {"x1": x1} if x2 is None else {"x1": x1, "x2": x2}
    return measure(job, model, data, dtype)
