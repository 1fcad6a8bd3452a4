"""Read the samples, vet the model, and hand its kernels to an instrument."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from companion._common import memory
from companion._kernels import finite_change
from companion._kernels.outputs import Outputs
from companion._kernels.routes import Routes
from companion._models import sources
from companion._models.batches import Batch
from companion._models.calls import Way
from companion._models.precision import float32_is_cut_short, named_precision
from companion._models.randomness import Generators, unspent
from companion._models.tensors import native_dtype
from companion._models.twin import (
    Twin,
    device_of,
    has_own_modes,
    isolated,
    log,
    require_values,
)

T = TypeVar("T")


def measure(
    job: Callable[["Tangent"], T],
    model: Any,
    data: dict[str, Any],
    dtype: Any = None,
    ordered: bool = True,
) -> T:
    """Do a job with the kernels of a model on sets of samples, given by their names."""
    model, dtype = _trainable(model), named_precision(dtype)
    with unspent(device := device_of(model)) as generators:

        def vetted_job() -> T:
            read = partial(sources.samples, model=model, generators=generators)
            sets = {name: read(x, name, ordered=ordered) for name, x in data.items()}
            return job(Tangent(model, sets, dtype, generators))

        return isolated(vetted_job, device, gradients=True)


class Tangent:
    """A model whose gradients have been shown to be the ones that the kernel needs.

    Attributes:
        sets: The samples, under the caller's names.
        outputs: The number of outputs for each sample.
    """

    def __init__(
        self,
        model: nn.Module,
        sets: dict[str, list[Batch]],
        dtype: torch.dtype,
        generators: Generators,
    ) -> None:
        self.sets, self._dtype = sets, dtype
        self._model, self._generators = model, generators
        self._flags_only = False
        # One run of each shape, since a model may treat another shape another way.
        shapes = {
            (name, run.sample_shapes()): run for name in sets for run in sets[name]
        }
        few = [runs[0].spread(3) for runs in sets.values()]
        self._first, self._runs = few[0], list(shapes.values())

        working = dtype
        if dtype == torch.float32 and float32_is_cut_short(device_of(model), True):
            log.info("The model runs in float64, since float32 is set to be cut short")
            working = torch.float64
        self._ways: dict[Any, Way] = {}
        trial = self._first_twin(working)
        self._names = list(trial.weights)
        self.outputs = _count(trial, shapes)
        double = None
        # Only one copy of the weights is alive at a time.
        if working == torch.float32:
            del trial
            trial = self._in_float64() or self._twin(working)
        elif native_dtype(model) != torch.float64:
            double = trial.values(self._first)
        unused = finite_change.confirm(trial, few)
        _require_unmerged(trial, unused)
        del trial
        if double is not None:
            self._require_same_function(double)
        if unused and log.isEnabledFor(logging.INFO):
            log.info("The output does not depend on %s", ", ".join(unused))
        examples = {shape: run.trial(1) for (_, shape), run in shapes.items()}
        self._routes = Routes(
            self._twin(working), self.outputs, list(examples.values())
        )

    def kernel(
        self,
        x1: list[Batch],
        x2: list[Batch],
        full: bool,
        show: bool,
        probes: NDArray[Any] | None = None,
    ) -> NDArray[Any]:
        """The kernel between two sets of samples, which may be the same list.

        The rows of ``probes`` are directions that take the place of the outputs.
        """
        places = dict.fromkeys(self._names, 0)
        (gram,) = self._routes.kernel(x1, x2, full, self._dtype, show, places, probes)
        return np.asarray(gram)

    def shares(
        self,
        x1: list[Batch],
        x2: list[Batch],
        full: bool,
        show: bool,
        probes: NDArray[Any] | None = None,
    ) -> dict[str, NDArray[Any]]:
        """The same, split among the modules that own the weights."""
        owners = {name: name.rpartition(".")[0] for name in self._names}
        modules = {owner: i for i, owner in enumerate(dict.fromkeys(owners.values()))}
        places = {name: modules[owner] for name, owner in owners.items()}
        grams = self._routes.kernel(x1, x2, full, self._dtype, show, places, probes)
        return dict(zip(modules, grams, strict=True))

    def _twin(self, dtype: torch.dtype) -> Outputs:
        # The sums are in float64, which Apple's GPUs lack.
        device = torch.device("cpu") if device_of(self._model).type == "mps" else None
        sizes = [p.numel() for p in self._model.parameters()]
        memory.require(
            (sum(sizes) + 2 * max(sizes)) * dtype.itemsize,
            f"a copy of the model in {dtype}, with one layer's gradients,",
            "use a smaller model",
        )
        options = device, self._flags_only, self._ways
        return Outputs(Twin(self._model, dtype, self._generators, *options))

    def _in_float64(self) -> Outputs | None:
        try:
            trial = self._twin(torch.float64)
            for run in self._runs:
                trial.values(run.trial(1))
        except (RuntimeError, TypeError, ValueError) as error:
            log.info("The finite change is checked in float32, because of %r", error)
            return None
        return trial

    def _first_twin(self, dtype: torch.dtype) -> Outputs:
        if has_own_modes(self._model):
            self._flags_only = True
            trial = self._twin(dtype)
            if trial.twin.modes_only_set_flags():
                self._flags_only = False
                return trial
            del trial
            self._avoid_own_eval(dtype)
        return self._twin(dtype)

    def _first_values(self, dtype: torch.dtype) -> torch.Tensor:
        trial = self._twin(dtype)
        trial.twin.fit(self._first)
        return trial.values(self._first)

    def _avoid_own_eval(self, dtype: torch.dtype) -> None:
        """Keep adapters unmerged, if that gives the same function as ``eval`` does."""
        self._flags_only = False
        expected = self._first_values(dtype)
        self._flags_only = True
        got = self._first_values(dtype)
        rounding = torch.finfo(native_dtype(self._model)).eps
        slack = max(rounding, torch.finfo(dtype).eps) ** 0.5
        self._flags_only = _agree(got, expected, slack)

    def _require_same_function(self, double: torch.Tensor) -> None:
        """Python code is told its native type, but other code can see the real one."""
        single = self._first_values(torch.float32)
        if single.isfinite().all() and not _agree(single, double, 0.03, floor=1e-5):
            raise ValueError(
                "model gives other outputs in float64 than in float32; pass "
                "dtype='float32' for the kernel of the model as it is, or "
                "model.double() for that of the other function"
            )


def _agree(a: torch.Tensor, b: torch.Tensor, slack: float, floor: float = 0) -> bool:
    return a.shape == b.shape and bool(
        (a - b).abs().max() <= slack * b.abs().max() + floor
    )


def _count(model: Outputs, shapes: dict[tuple[str, Any], Batch]) -> int:
    counts: dict[int, str] = {}
    for (name, _), run in shapes.items():
        counts.setdefault(model.count(run, name), name)
    if len(counts) > 1:
        (k, name), (other_k, other) = list(counts.items())[:2]
        where = f"on {name} as on {other}" if name != other else f"on all of {name}"
        raise ValueError(
            f"model must give as many outputs {where}, got {k} and {other_k}; for an "
            "output at each position, pad all the samples to one length"
        )
    return next(iter(counts))


def _require_unmerged(model: Outputs, unused: list[str]) -> None:
    """An adapter that is merged into its base weight has no gradient of its own."""
    for prefix, part in model.twin.module.named_modules() if unused else ():
        if getattr(part, "merged", False) is True and any(
            name.startswith(f"{prefix}.".lstrip(".")) for name in unused
        ):
            raise ValueError(
                f"model's adapter {prefix!r} is merged into its base weight, so it has "
                "no gradient; unmerge it, as with unmerge_adapter(), or freeze it"
            )


def _trainable(model: Any) -> nn.Module:
    if not isinstance(model, nn.Module):
        kind = type(model).__name__
        raise TypeError(f"model must be a torch.nn.Module, got a {kind}")
    require_values(model)
    for name, parameter in model.named_parameters():
        if parameter.is_complex():
            raise TypeError(f"model's {name} must be real, got {parameter.dtype}")
    if not any(parameter.requires_grad for parameter in model.parameters()):
        raise ValueError("model must have a parameter that requires a gradient")
    return model
