"""Each sample's gradients, by three routes from the fastest to the plainest.

The model always sees a batch of one, so whatever a layer receives belongs to that
sample, however the model arranges its axes. ``vmap`` runs many such batches at once.
"""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from companion._kernels.outputs import Outputs
from companion._kernels.products import Factors, Gradient, whole
from companion._kernels.taps import Taps, Use
from companion._models.attention import unfused, with_projections
from companion._models.batches import Batch
from companion._models.branches import unanimous
from companion._models.nesting import arrays_in, with_arrays

# By each parameter's name. One that the outputs do not depend on is absent.
Gradients = dict[str, Gradient]
# Differentiates the outputs along each row of a matrix of directions.
Route = Callable[[Outputs, Batch, Tensor], Gradients]

# A sparse product costs about this many times a dense one, entry for entry.
_SPARSE_COST = 16
# A gradient is stored whole only if it is at most this many times its factors' size.
_MOST_GROWTH = 4
# The most directions that share one backward pass.
AT_ONCE = 16

# vmap's remark on a missing batching rule, when it is about a call of ours.
warnings.filterwarnings("ignore", "There is a performance drop", module=r"companion\.")


def batched(model: Outputs, batch: Batch, directions: Tensor) -> Gradients:
    """Layer by layer, for all the samples at once. Raises where vmap cannot follow."""
    n, weights = len(batch), model.weights
    inputs = model.twin.inputs(batch)
    arrays = arrays_in(inputs)
    axes = [0 if batch.has_rows(array) else None for array in arrays_in(batch.inputs)]
    # With a weight of its own for each sample, autograd keeps their gradients apart.
    copies = [w.detach().expand(n, *w.shape).requires_grad_() for w in weights.values()]
    uses: list[Use] = []

    def run(zero: Tensor, own: list[Tensor], parts: list[Tensor]) -> Any:
        taps = Taps(zero, dict(zip(map(id, weights.values()), own, strict=True)))
        intercept = unanimous(unfused(with_projections(taps)))
        one = [x if a is None else x[None] for x, a in zip(parts, axes, strict=True)]
        outputs = model.of(with_arrays(inputs, one), intercept)
        uses.extend(taps.uses)
        return outputs, [use.input for use in uses], [use.tap for use in uses]

    zeros = directions.new_zeros(n).requires_grad_()
    outputs, forward, taps = torch.vmap(run, (0, 0, axes))(zeros, copies, arrays)
    ends = [*taps, *copies, *weights.values()]
    found = _backward(model, outputs, directions, ends, AT_ONCE)
    if any(part is not None for part in found[-len(weights) :]):
        raise RuntimeError("a weight is used by a view, or by code outside Python")
    return _gathered(model, uses, forward, found[: -len(weights)])


def one_by_one(model: Outputs, batch: Batch, directions: Tensor) -> Gradients:
    """Layer by layer, with a forward pass for each sample."""
    parts = [tapped(model, one, directions)[0] for one in batch.split(1)]
    return joined(parts, [1] * len(batch))


def plain(model: Outputs, batch: Batch, directions: Tensor) -> Gradients:
    """Autograd alone, for each sample and direction: slow, and right for any model."""
    parts: list[Gradients] = []
    for one in batch.split(1):
        outputs = model.of(model.twin.inputs(one))[None]
        found = _backward(model, outputs, directions, list(model.weights.values()))
        pairs = zip(model.weights, found, strict=True)
        size = (1, len(directions), -1)
        parts.append(
            {n: g.movedim(1, 0).reshape(size) for n, g in pairs if g is not None}
        )
    return joined(parts, [1] * len(batch))


@contextmanager
def streamed(model: Outputs, read: Callable[[str, Tensor], None]) -> Iterator[None]:
    """Show ``read`` each weight's gradient as it appears, and let its memory go."""

    def let_go(name: str, gradient: Tensor | None) -> Tensor | None:
        if gradient is None:
            return None
        with torch._C.DisableTorchFunction():  # the twin's mode would disguise its type
            read(name, gradient.to_dense())
            if gradient.is_sparse:
                return None
            return gradient.new_zeros(()).expand_as(gradient)

    watch: Any = Tensor.register_hook
    with ExitStack() as hooks:
        for name, weight in model.weights.items():
            hooks.enter_context(watch(weight, partial(let_go, name)))
        yield


def tapped(model: Outputs, one: Batch, directions: Tensor) -> tuple[Gradients, int]:
    """One sample's gradients, and how many numbers its forward pass makes."""
    weights = list(model.weights.values())
    taps = Taps(directions.new_zeros(()).requires_grad_(), {id(w): w for w in weights})
    outputs = model.of(model.twin.inputs(one), with_projections(taps))[None]
    uses = list(taps.uses)  # a checkpoint adds to them in the backward pass
    found = _backward(model, outputs, directions, [*(u.tap for u in uses), *weights])
    found = [None if part is None else part.movedim(1, 0)[None] for part in found]
    forward = [use.input[None] for use in uses]
    return _gathered(model, uses, forward, found), taps.entries


def _backward(
    model: Outputs,
    outputs: Tensor,
    directions: Tensor,
    ends: Sequence[Tensor],
    at_once: int = 1,
) -> list[Tensor | None]:
    """The gradients along each direction, stacked on axis 1."""
    reached: dict[int, Tensor] = {}

    def along(direction: Tensor) -> dict[int, Tensor]:
        found = model.twin.gradients(outputs, direction.expand_as(outputs), ends)
        return {i: part for i, part in enumerate(found) if part is not None}

    for row in range(0, len(directions), at_once):
        block = directions[row : row + at_once]
        if len(block) > 1:
            parts = torch.vmap(along)(block)
        else:
            parts = {i: part.to_dense()[None] for i, part in along(block[0]).items()}
        for i, part in parts.items():
            part = part.transpose(0, 1) if part.ndim > 1 else part[None]
            if len(block) == len(directions):
                reached[i] = part
                continue
            if row == 0:
                reached[i] = part.new_empty(len(part), len(directions), *part.shape[2:])
            reached[i][:, row : row + at_once] = part
    return [reached.get(i) for i in range(len(ends))]


def _gathered(
    model: Outputs, uses: list[Use], forward: list[Tensor], found: list[Tensor | None]
) -> Gradients:
    """Add up each weight's uses. ``found`` is for the taps and then for the weights."""
    parts: dict[int, list[Gradient]] = defaultdict(list)
    for use, h, delta in zip(uses, forward, found, strict=False):
        if delta is not None and delta.numel():
            parts[id(use.weight)].append(use.read(h, delta))
    gradients = {}
    for (name, weight), rest in zip(
        model.weights.items(), found[len(uses) :], strict=True
    ):
        own = parts.pop(id(weight), [])
        if rest is not None:
            own.append(rest.reshape(*rest.shape[:2], -1))
        if own:
            gradients[name] = _stored(_added(own))
    return gradients


def _added(parts: list[Gradient]) -> Gradient:
    if len(parts) == 1:
        return parts[0]
    factors = [part for part in parts if isinstance(part, Factors)]
    if len(factors) < len(parts) or len({part.kind for part in factors}) > 1:
        return sum(map(whole, parts[1:]), start=whole(parts[0]))
    return replace(  # a layer's further uses are further positions
        factors[0],
        backward=torch.cat([part.backward for part in factors], dim=1),
        forward=torch.cat([part.forward for part in factors], dim=1),
    )


def _stored(gradient: Gradient) -> Gradient:
    """Multiply out once the factors that would be multiplied out for every tile."""
    if isinstance(gradient, Tensor):
        return gradient.contiguous()
    (_, t, k, fan_out), fan_in = gradient.backward.shape, gradient.forward.shape[2]
    if gradient.vocabulary:
        multiply = gradient.vocabulary < _SPARSE_COST * t
    else:
        entries, factors = k * fan_in * fan_out, t * (fan_in + k * fan_out)
        multiply = t > 1 and entries <= min(t, _MOST_GROWTH) * factors
    if multiply:
        return whole(gradient)
    parts = gradient.backward.contiguous(), gradient.forward.contiguous()
    return replace(gradient, backward=parts[0], forward=parts[1])


def joined(chunks: list[Gradients], sizes: list[int]) -> Gradients:
    """The gradients of runs of samples, which may have taken different paths."""
    if len(chunks) == 1:
        return chunks[0]
    names = dict.fromkeys(name for chunk in chunks for name in chunk)
    return {
        name: _stacked([chunk.pop(name, None) for chunk in chunks], sizes)
        for name in names
    }


def _stacked(parts: list[Gradient | None], sizes: list[int]) -> Gradient:
    def rows(arrays: list[Tensor | None]) -> Tensor:
        """Zeros stand for a sample that skipped the layer, or for its positions."""
        present = [array for array in arrays if array is not None]
        longest = max(present, key=lambda a: a.shape[1])
        if sum(a.shape[1] == longest.shape[1] for a in present) == len(arrays):
            return torch.cat(present)
        stack = longest.new_zeros(sum(sizes), *longest.shape[1:])
        for array, place in zip(arrays, torch.split(stack, sizes), strict=True):
            if array is not None:
                place[:, : array.shape[1]] = array
        return stack

    given = [part for part in parts if part is not None]
    factors = [part for part in given if isinstance(part, Factors)]
    if len(factors) < len(given) or len({part.kind for part in factors}) > 1:
        return rows([None if part is None else whole(part) for part in parts])
    return replace(
        factors[0],
        backward=rows([getattr(part, "backward", None) for part in parts]),
        forward=rows([getattr(part, "forward", None) for part in parts]),
    )
