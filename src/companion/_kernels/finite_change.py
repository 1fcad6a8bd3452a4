"""Confirm that autograd's gradients account for a finite change in the outputs.

Autograd itself can miss a path from a weight to an output, and then every route agrees
on a wrong kernel. So the weights take a small step along a random direction.
"""

import inspect
import math
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import BackwardCFunction
from torch.nn import functional

from companion._kernels.gradients import streamed
from companion._kernels.outputs import Outputs
from companion._models.batches import Batch

# Each step size suits weights of another scale. A missed path spoils them all.
_STEPS = {
    torch.float64: (1e-8, 1e-10, 1e-6, 1e-12, 1e-4),
    torch.float32: (1e-4, 1e-5, 1e-3),
}
# Of the gradient's length. A path with a share s of the kernel is off by about √s.
_TOLERANCE = {torch.float64: 1e-5, torch.float32: 3e-2}
_EMBEDDING = inspect.signature(functional.embedding)
_AS_IN_TRAINING = "the kernel is made of autograd's gradients, which training uses too"


def confirm(model: Outputs, batches: Sequence[Batch]) -> list[str]:
    """Raise if autograd misses a path; else return the weights that have no effect.

    This moves the twin's weights, so it is of no use afterwards.
    """
    random = torch.Generator().manual_seed(0)
    with torch.no_grad():
        # A ReLU often sits right on its kink, as after a block that starts at zero.
        for weight in model.weights.values():
            left, right = _spread(_sides(weight, random, torch.rand), weight)
            weight.mul_(1 + 0.005 * left).mul_(1 + 0.005 * right)
            if torch.count_nonzero(weight) < weight.numel():
                weight.addcmul_((weight == 0) * left, right, value=0.001)
    unused = list(model.weights)
    for batch in batches:
        trial = _Trial(model, batch, random)
        if not (trial.agrees_at_once() or trial.agrees(list(model.weights))):
            _explain(model, trial)
        if len(trial.unreached) == len(model.weights):
            raise ValueError(
                "model's output must depend on a parameter that requires a gradient, "
                "but it has none; look for detach() or merged adapters"
            )
        unused = [name for name in unused if name in trial.unreached]
    return unused


class _Trial:
    """A random mix of the outputs, and its gradient along a random direction."""

    def __init__(self, model: Outputs, batch: Batch, random: torch.Generator) -> None:
        self._model, self.held = model, _Held()
        # One at a time, as on the plain route, which the others are compared with.
        self._samples = batch.spread(2).split(1)
        twin, weights = model.twin, model.weights
        self._directions = {
            n: _sides(w, random, torch.randn) for n, w in weights.items()
        }
        for prefix, part in twin.module.named_modules():  # _Held cannot reach these
            padding, name = (
                getattr(part, "padding_idx", None),
                f"{prefix}.weight".lstrip("."),
            )
            if (
                isinstance(part, torch.jit.ScriptModule)
                and padding is not None
                and name in weights
            ):
                self._directions[name][0][padding] = 0
        self._slopes: dict[str, float] = defaultdict(float)
        self._square = 0.0
        self.custom_backwards: set[str] = set()
        with streamed(model, self._read):
            values, mixes = zip(
                *(self._differentiate(one, random) for one in self._samples),
                strict=True,
            )
        self._start, self._mix = torch.cat(values), torch.cat(mixes)
        self._size = float((self._mix * self._start).norm())
        self.unreached = [name for name in weights if name not in self._slopes]

    def _differentiate(
        self, one: Batch, random: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        twin, weights = self._model.twin, self._model.weights
        outputs = self._model.of(twin.inputs(one), self.held)
        self.custom_backwards.update(_custom_backwards(outputs.grad_fn))
        if any("Checkpoint" in name for name in self.custom_backwards):
            raise ValueError(
                "model runs a layer under checkpoint(..., use_reentrant=True), which "
                "hides it from autograd.grad; pass use_reentrant=False"
            )
        mix = _sides(outputs, random, torch.randn)[0]
        found = twin.gradients(outputs, mix, [*weights.values(), *twin.tensors.stale])
        if any(part is not None for part in found[len(weights) :]):
            raise ValueError(
                "model uses a tensor that was computed from its parameters before the "
                "call, so it would not follow them; compute it in forward, or detach it"
            )
        return outputs.detach(), mix

    def _read(self, name: str, gradient: Tensor) -> None:
        left, right = self._directions[name]
        matrix = gradient.reshape(len(left), len(right))
        self._slopes[name] += float(left @ matrix @ right)
        self._square += float(matrix.flatten() @ matrix.flatten())

    def agrees_at_once(self) -> bool:
        """One step forward settles most models, at half the cost of one each way."""
        names, step = list(self._model.weights), _STEPS[self._model.twin.dtype][0]
        self.move(names, step)
        if self._judge(names, self.values(), self._start, step):
            return True
        self.move(names, -step)
        return False

    def agrees(self, names: list[str]) -> bool:
        """Whether a step in these weights changes the outputs as predicted."""
        resolved = False
        for step in _STEPS[self._model.twin.dtype]:
            self.move(names, step)
            above = self.values()
            self.move(names, -2 * step)
            below = self.values()
            self.move(names, step)
            if verdict := self._judge(names, above, below, 2 * step):
                return True
            resolved |= verdict is not None
        return not resolved

    def _judge(
        self, names: list[str], above: Tensor, below: Tensor, span: float
    ) -> bool | None:
        """None if nothing shows, because of rounding or a value that is not finite."""
        if above.shape != below.shape:
            return None
        slope = sum(self._slopes.get(name, 0.0) for name in names)
        change = (above - below) / span
        length = max(math.sqrt(self._square), float(change.norm()))
        allowed = _TOLERANCE[change.dtype] * length
        rounding = 2 * torch.finfo(change.dtype).eps * self._size / span
        if not (rounding < allowed < math.inf and math.isfinite(slope)):
            return None
        return abs(float(self._mix @ change) - slope) <= allowed

    def values(self) -> Tensor:
        self.held.replay()
        model = self._model
        inputs = map(model.twin.inputs, self._samples)
        return torch.cat([model.of(sample, self.held).detach() for sample in inputs])

    @torch.no_grad()
    def move(self, names: list[str], step: float) -> None:
        for name in names:
            weight = self._model.weights[name]
            weight.addcmul_(*_spread(self._directions[name], weight), value=step)


def _explain(model: Outputs, trial: _Trial) -> None:
    """Warn if the model itself says that its gradient is to differ, and else raise."""
    names = list(model.weights)
    trial.held.detached = True
    if len(trial.unreached) < len(names) and trial.agrees(names):
        return _warn("model calls detach() on a value that depends on its parameters")
    hidden = bool(trial.unreached) and not trial.agrees(trial.unreached)
    if not hidden and (custom := sorted(trial.custom_backwards)):
        return _warn(
            f"model's {', '.join(custom)} is not the derivative of its forward"
        )
    if not hidden and (rewritten := _rewritten(model, trial)):
        return _warn(f"model rewrites {rewritten} in its forward pass")
    trial.held.detached = False
    suspects = trial.unreached if hidden else names
    while len(suspects) > 1:
        half = suspects[: len(suspects) // 2]
        suspects = suspects[len(half) :] if trial.agrees(half) else half
    raise ValueError(
        f"model's output changes with {suspects[0]} in a way that autograd does not "
        "see; look for torch.no_grad(), inference_mode, .data, detach(), NumPy or "
        "checkpoint(..., use_reentrant=True) in forward. To leave a parameter out of "
        "the kernel, freeze it with requires_grad_(False)"
    )


def _warn(cause: str) -> None:
    warnings.warn(f"{cause}; {_AS_IN_TRAINING}", stacklevel=2)


def _rewritten(model: Outputs, trial: _Trial) -> str | None:
    trial.move(list(model.weights), 1e-3)
    before = {name: weight.detach().clone() for name, weight in model.weights.items()}
    trial.values()
    changed = [n for n, w in model.weights.items() if not torch.equal(w, before[n])]
    trial.move(list(model.weights), -1e-3)
    return changed[0] if changed else None


def _custom_backwards(root: Any) -> Iterator[str]:
    """The names of the ``autograd.Function`` nodes in a graph."""
    waiting, seen = [root], set()
    while waiting:
        node = waiting.pop()
        if node is not None and node not in seen:
            seen.add(node)
            waiting.extend(after for after, _ in node.next_functions)
            if isinstance(node, BackwardCFunction):
                yield type(node).__name__


def _sides(like: Tensor, random: torch.Generator, draw: Any) -> tuple[Tensor, Tensor]:
    """Two vectors whose outer product serves as a random array, at far less cost."""
    rows = like.shape[0] if like.ndim else 1
    columns = like.numel() // max(rows, 1)
    both = draw(rows + columns, generator=random, dtype=like.dtype, device="cpu")
    if columns == 1:
        both[-1] = 1
    left, right = both.to(like.device).split([rows, columns])
    return left, right


def _spread(sides: tuple[Tensor, Tensor], like: Tensor) -> tuple[Tensor, Tensor]:
    """The two vectors, shaped so that their product has the shape of ``like``."""
    rest = like.shape[1:]
    return sides[0].view((*like.shape[:1], *[1] * len(rest))), sides[1].view(rest)


class _Held:
    """Holds at their first values the things that are meant to have no gradient.

    These are an embedding's padding row and, if ``detached``, what the model detaches.
    """

    def __init__(self) -> None:
        self.detached = False
        self._values: list[Tensor] = []
        self._replayed: Iterator[Tensor] | None = None

    def replay(self) -> None:
        self._replayed = iter(self._values)

    def __call__(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if func is functional.embedding:
            options = _EMBEDDING.bind(*args, **kwargs).arguments
            ids, table = options["input"], options["weight"]
            result = func(ids, table, options.get("padding_idx"))
            if (padding := options.get("padding_idx")) is None:
                return result
            padded = (ids == padding % len(table))[..., None]
            return torch.where(padded, self._first(table[padding]), result)
        result = func(*args, **kwargs)
        if func in (Tensor.detach, torch.detach):
            first = self._first(result)
            return first if self.detached else result
        return result

    def _first(self, value: Tensor) -> Tensor:
        if self._replayed is None:
            self._values.append(value.detach().clone())
            return self._values[-1]
        first = next(self._replayed, value)
        return first.clone() if first.shape == value.shape else value
