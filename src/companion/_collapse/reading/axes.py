"""Follow the axis that holds the features through the operations of a forward pass.

Shapes cannot show it, since a layer may have as many positions as features.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn

# Layers that put their features last, or before the positions.
_LAST = {"linear", "bilinear", "embedding", "addmm", "multi_head_attention_forward"}
_RECURRENT = {"lstm", "gru", "rnn_tanh", "rnn_relu"}
_CHANNELS = {"batch_norm", "group_norm", "instance_norm"} | {
    f"conv{kind}{axes}d" for kind in ("", "_transpose") for axes in (1, 2, 3)
}
# These only suggest the last axis, since they may run over the positions instead.
_NORMS = {"layer_norm", "rms_norm"}
_PERMUTATIONS = {"transpose", "permute", "movedim", "moveaxis", "swapaxes", "swapdims"}
_TRANSPOSES = {"t", "T", "mT", "H", "mH", "adjoint"}
_RESHAPES = {"view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze"}
_PRODUCTS = {"matmul", "__matmul__", "bmm", "mm"}
_REDUCTIONS = {"mean", "sum", "amax", "amin", "max", "min", "logsumexp", "std", "var"}
_SELECTIONS = {"__getitem__", "select", "unbind", "as_strided", "diagonal"}
_MIXERS = {"rot90", "unfold", "fold", "cdist", "tensordot", "baddbmm"}
# These take no more than a type or a shape from their other tensors.
_FIRST_ONLY = {"to", "type_as", "expand_as", "gather", "index_select"}


class FeatureAxes:
    """Intercepts the torch calls of one pass, and marks each tensor's feature axis.

    Attributes:
        started: Whether a layer has made any features yet.
    """

    def __init__(self) -> None:
        self.started = False
        self._axes: dict[int, int] = {}
        self._laid_out_like: dict[int, Tensor] = {}
        self._alive: list[Any] = []  # so that no id is used twice

    def of(self, tensor: Tensor) -> int | None:
        """The axis, if the operations before or after the tensor have shown it."""
        return self._axes.get(id(tensor))

    def __call__(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = func(*args, **kwargs)
        name = getattr(func, "__name__", "")
        name = func.__self__.__name__ if name == "__get__" else name
        given = [*args, *kwargs.values()]
        inputs = [t for value in given for t in _tensors(value)]
        self._alive.append((inputs, result))
        for tensor in _tensors(result) if inputs else ():
            if name == "transpose_" or tensor.layout != torch.strided:
                self._axes.pop(id(tensor), None)
            elif tensor.ndim:
                axis = self._axis(name, tensor, inputs, (func, args, kwargs))
                if axis is not None:
                    self._axes[id(tensor)] = axis % tensor.ndim
        return result

    def _axis(
        self,
        name: str,
        result: Tensor,
        inputs: list[Tensor],
        call: tuple[Any, tuple[Any, ...], dict[str, Any]],
    ) -> int | None:
        (func, args, kwargs), first = call, inputs[0]
        axis = self.of(first)
        if name in _LAST | _RECURRENT | _CHANNELS or (name in _NORMS and axis is None):
            self.started, axis = True, 1 if name in _CHANNELS else -1
            if first.is_floating_point() and first.ndim > 2:
                self._learn(first, axis)
            return axis
        if name in _PRODUCTS:
            return self._of_product(first, inputs[-1])
        if name == "einsum":
            return self._of_einsum(args[0], inputs)
        if name in _MIXERS or name.endswith("_copy"):
            return None
        if name in _PERMUTATIONS | _TRANSPOSES:
            if axis is None or not args:
                return None
            marked = first.new_empty([2 if i == axis else 1 for i in range(first.ndim)])
            return list(func(marked, *args[1:], **kwargs).shape).index(2)
        if name.removesuffix("_as").removesuffix("_") in _RESHAPES:
            return None if axis is None else _after_reshape(first, axis, result)
        if name in _SELECTIONS and result._base is not None:
            return None if axis is None else _after_selection(first, axis, result)
        if name in _REDUCTIONS | {"stack"} and result.ndim != first.ndim:
            over = kwargs.get("dim", kwargs.get("axis", args[1] if args[1:] else 0))
            if axis is None or isinstance(over, Tensor):
                return None
            if name == "stack":
                return axis + int(over % result.ndim <= axis)
            gone = [
                i % first.ndim for i in (over if hasattr(over, "__len__") else [over])
            ]
            return None if axis in gone else axis - sum(i < axis for i in gone)
        if name in _SELECTIONS and result.ndim != first.ndim:
            return None
        alone = name in _FIRST_ONLY | _SELECTIONS | _NORMS
        return self._inherited(result, inputs[:1] if alone else inputs)

    def _inherited(self, result: Tensor, inputs: list[Tensor]) -> int | None:
        """An operation that keeps its axes in place, with broadcasting."""
        axes = {
            axis - tensor.ndim
            for tensor in inputs
            if (axis := self.of(tensor)) is not None
            and tensor.ndim <= result.ndim
            and (tensor.shape[axis] > 1 or result.shape[axis - tensor.ndim] == 1)
        }
        if len(axes) == 1:
            return axes.pop()
        if not axes and inputs[0].ndim == result.ndim and inputs[0] is not result:
            self._laid_out_like[id(result)] = inputs[0]
        return None

    def _learn(self, tensor: Tensor | None, axis: int) -> None:
        """A layer also shows where its input had the features."""
        while tensor is not None and self.of(tensor) is None:
            self._axes[id(tensor)] = axis % tensor.ndim
            tensor = self._laid_out_like.get(id(tensor))

    def _of_product(self, left: Tensor, right: Tensor) -> int | None:
        if min(left.ndim, right.ndim) < 2:
            return None
        weights = [
            isinstance(t if t._base is None else t._base, nn.Parameter)
            for t in (left, right)
        ]
        columns, rows = self.of(right) == right.ndim - 1, self.of(left) == left.ndim - 2
        if columns != rows:  # the other factor mixes the positions
            return -1 if columns else -2
        if weights[0] != weights[1]:
            self.started = True
            return -1 if weights[1] else -2
        return None

    def _of_einsum(self, equation: Any, inputs: list[Tensor]) -> int | None:
        terms, arrow, output = str(equation).replace(" ", "").partition("->")
        if not arrow or "." in terms:
            return None
        pairs = list(zip(terms.split(","), inputs, strict=False))
        kept = {term[axis] for term, t in pairs if (axis := self.of(t)) is not None}
        of_data = "".join(term for term, t in pairs if not isinstance(t, nn.Parameter))
        letters = (kept & set(output)) or set(output) - set(of_data)
        return output.index(letters.pop()) if len(letters) == 1 else None


def _tensors(value: Any) -> list[Tensor]:
    parts = value if isinstance(value, tuple | list) else [value]
    return [part for part in parts if isinstance(part, Tensor)]


def _after_reshape(before: Tensor, axis: int, after: Tensor) -> int | None:
    """An axis survives if it keeps its size, and as many entries lie before it."""
    outer, size = math.prod(before.shape[:axis]), before.shape[axis]
    for i in range(after.ndim):
        if after.shape[i] == size and math.prod(after.shape[:i]) == outer:
            return i
    return None


def _after_selection(before: Tensor, axis: int, after: Tensor) -> int | None:
    """A view walks along the features with the same stride."""
    same = [i for i in range(after.ndim) if after.stride(i) == before.stride(axis)]
    wide = [i for i in same if (after.shape[i] > 1) == (before.shape[axis] > 1)]
    return wide[0] if len(wide) == 1 else None
