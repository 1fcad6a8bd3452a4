"""Take the fastest route to the kernel that agrees with plain autograd."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from companion._common import memory
from companion._kernels import gradients, tiles
from companion._kernels.gradients import Gradients, Route
from companion._kernels.outputs import Outputs
from companion._kernels.products import Gradient, of_samples, share
from companion._models.batches import Batch
from companion._models.branches import Fork
from companion._models.twin import log

# In float32, rounding can put a ReLU on the other side of its kink.
_TOLERANCE = {torch.float64: 1e-9, torch.float32: 1e-3}


class Disagreement(Exception):
    """A fast route's kernel is not plain autograd's."""


class Routes:
    """The kernels of one model, which has ``outputs`` numbers for each sample."""

    def __init__(self, model: Outputs, outputs: int, examples: list[Batch]) -> None:
        self._model, self._outputs, self._examples = model, outputs, examples
        self._fast = {"batched": gradients.batched, "one by one": gradients.one_by_one}
        self._proved: set[Any] = set()
        self._sizes: list[tuple[int, int, int]] = []

    def kernel(
        self,
        x1: list[Batch],
        x2: list[Batch],
        full: bool,
        dtype: Any,
        show: bool,
        places: Mapping[str, int],
        probes: NDArray[Any] | None,
    ) -> NDArray[Any]:
        """The kernel between two sets of samples, which may be the same list.

        Its first axis has the parts among which ``places`` shares the weights out.
        """
        shape = (sum(map(len, x1)), sum(map(len, x2)), *[self._outputs] * (2 * full))
        parts = max(places.values()) + 1
        size = parts * math.prod(shape) * dtype.itemsize
        each = f" for each of {parts} modules" * (parts > 1)
        memory.require(size, f"a kernel of shape {shape}{each}", "pass fewer samples")
        count = self._outputs if probes is None else len(probes)
        size += count * self._outputs * self._model.twin.dtype.itemsize
        self._room(size, tiles.Cost(0, 0))
        directions = self._directions(probes)

        def fill(route: Any, cost: Callable[[int], tiles.Cost]) -> NDArray[Any]:
            room = self._room(size, cost(count if full else 1))
            k = count if full else tiles.outputs_at_once(cost, count, shape[0], room)
            passes = [partial(route, directions=d) for d in torch.split(directions, k)]
            gram = np.zeros((parts, *shape), f"f{dtype.itemsize}")
            tiles.fill(gram, places, passes, x1, x2, cost(k), room, show)
            return gram

        for name, route in list(self._fast.items()):
            try:
                gram = fill(partial(self._checked, route, places), self._cost)
            except Exception as error:  # a fault in the model is raised again below
                reason = str(error).strip().partition("\n")[0]
                log.info(
                    "Route %r is dropped: %s: %s", name, type(error).__name__, reason
                )
                del self._fast[name]
            else:
                log.info("Route %r ran, and agreed with plain autograd", name)
                return gram
        one = self._model.gradient_bytes
        plain = partial(gradients.plain, self._model)
        gram = fill(plain, lambda k: tiles.Cost(k * one, 2 * k * one))
        log.info("Route 'plain' ran")
        return gram

    def _directions(self, probes: NDArray[Any] | None) -> Tensor:
        twin = self._model.twin
        if probes is None:
            return torch.eye(self._outputs, dtype=twin.dtype, device=twin.device)
        return torch.tensor(probes, dtype=twin.dtype, device=twin.device)

    def _room(self, kernel: int, cost: tiles.Cost) -> float:
        """The bytes left for gradients: under the limit, and free on the device."""
        twin = self._model.twin
        # The check holds one sample's whole gradient, and some of another's.
        taken = twin.nbytes + kernel + 2 * self._model.gradient_bytes
        memory.require(
            taken + cost.kept + cost.working,
            f"a kernel from the gradients of {self._outputs:,} outputs for each sample",
            "pass probes=, make the model return fewer outputs, or freeze parameters",
        )
        left = memory.limit() - taken
        if twin.device.type == "cuda":
            return min(left, torch.cuda.mem_get_info(twin.device)[0])
        return left

    def _cost(self, k: int) -> tiles.Cost:
        """Measure one direction at one sample, and scale it up to k of them."""
        for example in self._examples[len(self._sizes) :]:
            direction = self._mix(self._outputs)
            found, entries = gradients.tapped(self._model, example, direction)
            shared, each = (sum(_bytes(g, n) for g in found.values()) for n in (0, 1))
            self._sizes.append((shared, each - shared, entries * direction.itemsize))
        kept = max(shared + k * each for shared, each, _ in self._sizes)
        made = max(made for *_, made in self._sizes)
        return tiles.Cost(kept, kept + (2 + k) * made)

    def _mix(self, count: int) -> Tensor:
        twin, draws = self._model.twin, np.random.default_rng(0)
        mix = draws.normal(size=(1, count))
        return torch.tensor(mix, dtype=twin.dtype, device=twin.device)

    def _checked(
        self, route: Route, places: Mapping[str, int], batch: Batch, directions: Tensor
    ) -> Gradients:
        """A fault in a batching rule may show only where sizes coincide.

        So what is checked is the real work, for each shape and set of outputs.
        """
        try:
            found = route(self._model, batch, directions)
        except Fork as fork:
            found, sides = None, fork.sides
        if found is None:  # outside the handler, which would keep the pass alive
            check = partial(self._checked, route, places, directions=directions)
            parts = [check(batch.take(side)) for side in sides]
            found = gradients.joined(parts, list(map(len, sides)))
            order = np.argsort(np.concatenate(sides)).tolist()
            return {name: of_samples(found.pop(name), order) for name in list(found)}
        size = len(batch) if route is gradients.batched else 1
        mix = self._mix(len(directions))
        direction = mix @ directions
        case = route, size, batch.sample_shapes(), direction.cpu().numpy().tobytes()
        if case not in self._proved:
            ends = sorted({0, len(batch) - 1})
            fast = {
                name: _mixed(of_samples(part, ends), mix)
                for name, part in found.items()
            }
            wanted = _plain_kernel(self._model, batch.take(ends), direction, places)
            _compare(tiles.tile(fast, fast, wanted.shape, places), wanted, mix.dtype)
            self._proved.add(case)
        return found


def _plain_kernel(
    model: Outputs, ends: Batch, direction: Tensor, places: Mapping[str, int]
) -> NDArray[Any]:
    """Autograd's kernel of one or two samples. The last one's gradient is not held."""
    *others, last = ends.split(1)
    first = gradients.plain(model, others[0], direction) if others else {}
    gram = np.zeros((max(places.values()) + 1, len(ends), len(ends)))
    gram[:, :1, :1] = tiles.tile(first, first, (len(gram), 1, 1), places)

    def add(name: str, gradient: Tensor) -> None:
        part = gradient.reshape(1, 1, -1)
        gram[places[name], -1, -1] += float(share(part, part, full=False))
        if name in first:
            product = float(share(first.pop(name), part, full=False))
            gram[places[name], [0, 1], [1, 0]] += product

    outputs = model.of(model.twin.inputs(last))[None]
    with gradients.streamed(model, add):
        model.twin.gradients(outputs, direction, list(model.weights.values()))
    return gram


def _compare(got: NDArray[Any], wanted: NDArray[Any], dtype: Any) -> None:
    """Each part must be right on its own scale, down to the whole's rounding."""
    gaps, scales = np.abs(got - wanted).max((1, 2)), np.abs(wanted).max((1, 2))
    rounding = torch.finfo(dtype).eps * scales.sum()
    for gap, scale in zip(gaps, scales, strict=True):
        if not gap <= _TOLERANCE[dtype] * (scale + rounding):
            raise Disagreement(
                f"it is off by {gap:.2g} from plain autograd's {scale:.2g}"
            )


def _mixed(gradient: Gradient, mix: Tensor) -> Gradient:
    """The gradient of one mix of the outputs."""
    if isinstance(gradient, Tensor):
        return mix.to(gradient) @ gradient
    return replace(gradient, backward=mix.to(gradient.backward) @ gradient.backward)


def _bytes(gradient: Gradient, outputs: int) -> int:
    if isinstance(gradient, Tensor):
        return outputs * gradient.nbytes
    return outputs * gradient.backward.nbytes + gradient.forward.nbytes
