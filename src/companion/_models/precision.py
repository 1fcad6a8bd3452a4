"""Compute a model's own function with more digits, on this thread alone."""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from companion._models.randomness import Generators, is_draw
from companion._models.tensors import Tensors

# Takes a torch function, its arguments and its keywords, and makes the call.
Intercept = Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]

_CASTS = {
    "float": torch.float32,
    "half": torch.float16,
    "bfloat16": torch.bfloat16,
    "double": torch.float64,
    "FloatTensor": torch.float32,
    "torch.FloatTensor": torch.float32,
}
_NORMS = ("batch_norm", "group_norm", "instance_norm")
_DRAWS_LIKE = ("rand_like", "randn_like")
_DRAWS_INTO = ("normal_", "uniform_", "exponential_", "bernoulli_", "log_normal_")


def call(func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """The ``Intercept`` that changes nothing."""
    return func(*args, **kwargs)


class Precision(TorchFunctionMode):
    """Keeps every tensor of a forward pass in the working precision.

    The model is told that its tensors have their native type, so it chooses the same
    epsilons, branches and random numbers as it does in training.
    """

    def __init__(
        self, tensors: Tensors, generators: Generators, intercept: Intercept
    ) -> None:
        self._tensors, self._generators = tensors, generators
        self._intercept = intercept
        self._passing: dict[int, tuple[Tensor, Tensor]] = {}

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        tensors, name = self._tensors, getattr(func, "__name__", "")
        args = [self._own(value) for value in args]
        kwargs = {key: self._own(value) for key, value in (kwargs or {}).items()}
        if name == "__get__" and func.__self__ is Tensor.dtype:
            # A checkpoint compares types that it read inside and outside our reach.
            caller = sys._getframe(1).f_globals.get("__name__")
            told = args[0].dtype == tensors.dtype and caller != "torch.utils.checkpoint"
            return tensors.native if told else args[0].dtype
        if is_draw(name, args, kwargs):
            self._generators.note(kwargs)
            return self._widened(self._draw(func, name, args, kwargs))
        cast = args[1] if name == "type" and len(args) == 2 else name
        if _CASTS.get(getattr(cast, "__name__", cast)) in tensors.replaced:
            func, args = Tensor.to, (args[0], tensors.dtype)
        elif name == "rms_norm":
            args, eps = args[:3], args[3] if args[3:] else kwargs.get("eps")
            kwargs["eps"] = _rms_epsilon(tensors.native) if eps is None else eps
        elif name != "view" and args and isinstance(args[0], Tensor):
            args = [self._type(value) for value in args]
            kwargs = {key: self._type(value) for key, value in kwargs.items()}
        result = self._intercept(func, tuple(args), kwargs)
        if name in _NORMS and len(result) == 1 and result.requires_grad:
            # On one sample, their backward pass can misread a transposed gradient.
            result.register_hook(lambda g: g if g is None else g.contiguous())
        return self._widened(result)

    def _own(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            return self._tensors.own(value, self._passing)
        if type(value) in (list, tuple):
            return type(value)([self._own(entry) for entry in value])
        return value

    def _type(self, value: Any) -> Any:
        is_type = isinstance(value, torch.dtype)
        return self._tensors.replaced.get(value, value) if is_type else value

    def _widened(self, result: Any) -> Any:
        """A new tensor is made as the model would make it, and only then widened."""
        if isinstance(result, Tensor) and result.dtype in self._tensors.replaced:
            return result.to(self._tensors.replaced[result.dtype])
        return result

    def _draw(self, func: Any, name: str, args: Any, kwargs: Any) -> Any:
        """One seed gives other numbers in another type, so draw in the native one."""
        native = self._tensors.native
        if name in _DRAWS_LIKE + _DRAWS_INTO and args[0].dtype == self._tensors.dtype:
            drawn = func(torch.empty_like(args[0], dtype=native), *args[1:], **kwargs)
            return args[0].copy_(drawn) if name in _DRAWS_INTO else drawn
        return self._intercept(func, tuple(args), kwargs)


@cache
def _rms_epsilon(native: torch.dtype) -> float:
    """The default of ``rms_norm``. For half precision, torch's versions differ."""
    summed = torch.promote_types(native, torch.float32)
    small = torch.full((1,), 0.01, dtype=native, device="cpu")
    return torch.finfo(summed if torch.rms_norm(small, (1,)) > 0.9 else native).eps


def named_precision(dtype: Any) -> torch.dtype:
    """Return float32 or float64, named in torch's way or NumPy's; None is float64."""
    name = str(dtype).removeprefix("torch.")
    if dtype is None or isinstance(dtype, type):
        name = np.dtype(dtype).name
    if name not in ("float32", "float64"):
        raise ValueError(f"dtype must be float32 or float64, got {dtype!r}")
    return torch.float32 if name == "float32" else torch.float64


def float32_is_cut_short(device: torch.device, convolutions: bool) -> bool:
    """Whether TF32 or bfloat16 stands in for float32 here.

    The settings belong to the whole process, so they are tried and left alone.
    """
    eye = torch.eye(64, dtype=torch.float32, device=device)
    fine = torch.full_like(eye, 1 + 2**-20)
    with torch.autocast(device.type, enabled=False):
        products = [fine @ eye]
        if convolutions:
            maps = fine.reshape(1, 64, 8, 8).repeat(2, 1, 1, 1)
            products.append(nn.functional.conv2d(maps, eye[..., None, None]))
    return any(bool((product == 1).any()) for product in products)
