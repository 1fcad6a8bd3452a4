"""Learn each layer's layout and width from trial batches of two and three samples."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from companion._collapse.layers import Layers
from companion._collapse.reading.activations import (
    POOLS,
    Output,
    Pool,
    Reader,
    Unmeasurable,
    sample_axis,
)
from companion._collapse.reading.axes import FeatureAxes
from companion._collapse.reading.listening import Microphones
from companion._collapse.reading.roster import NEVER, SOMETIMES, Roster
from companion._collapse.reading.targets import ONE_HOT, Prepared, Targets
from companion._common import checked
from companion._models.batches import Batch

_SAY_WHICH = (
    "pass a function as pool, such as lambda h: h.mean(1), or for a label at each "
    "position one that moves the features to the last axis"
)


@dataclass(frozen=True)
class _Heard:
    """A copy of a layer's output, and what the pass showed about its features."""

    output: Output
    axis: int | None
    is_input: bool  # no layer had made features yet


def pools_by_layer(pool: Any, layers: Layers) -> dict[str, Pool]:
    """The pooling that was asked for."""
    pools = (
        dict(pool) if isinstance(pool, Mapping) else dict.fromkeys(layers.wanted, pool)
    )
    for name, choice in pools.items():
        if name not in layers.wanted:
            raise ValueError(f"pool must name layers that are measured, got {name!r}")
        if not callable(choice):
            checked.one_of(choice, "pool", POOLS)
    return pools


def plan(
    microphones: Microphones, targets: Targets, pools: dict[str, Pool], batch: Batch
) -> Roster:
    """Return a reader for each layer that can be measured."""
    layers = microphones.layers
    trial = batch.trial(3)
    two, three = targets.prepare(trial.take([1, 2])), targets.prepare(trial)
    of_two, of_three = _trial(microphones, two), _trial(microphones, three)
    ran = {layers.name_of(name) for name in of_three}
    skipped = {name: NEVER for name in layers.wanted if name not in ran}
    readers, unsteady, assumed = {}, [], []
    for name in of_three:
        try:
            if name not in of_two:
                raise Unmeasurable(SOMETIMES)
            small, large = _usable(of_two[name]), _usable(of_three[name])
            pool = pools.get(layers.name_of(name), "mean")
            reader, is_assumed = _reader(small, large, pool, three)
            rows = reader.rows(large.output, three.labels.shape, three.mask)
            before = reader.rows(small.output, two.labels.shape, two.mask)
        except Unmeasurable as reason:
            skipped[name] = str(reason)
            continue
        readers[name] = replace(reader, width=rows.shape[-1])
        assumed += [name] * is_assumed
        unsteady += [name] * _differ(before, rows[1:])
    if assumed:
        warnings.warn(
            f"nothing shows which axis of layer {assumed[0]!r} holds the features, so "
            f"the usual one is taken ({readers[assumed[0]].describe(False)}); to "
            f"choose, {_SAY_WHICH}",
            stacklevel=2,
        )
    if unsteady:
        warnings.warn(
            f"a sample's features in layer {unsteady[0]!r} change with its batch or "
            "from call to call, and so will the metrics; look for batch_first=False, "
            "batch norm without running statistics, or randomness in eval mode",
            stacklevel=2,
        )
    return Roster(layers, readers, skipped, ONE_HOT if targets.per_position else None)


def _trial(
    microphones: Microphones, batch: Prepared
) -> dict[str, _Heard | Unmeasurable]:
    axes = FeatureAxes()
    heard: dict[str, _Heard | Unmeasurable] = {}
    originals: dict[str, tuple[Tensor, _Heard]] = {}

    def listen(name: str, output: Output | Unmeasurable) -> None:
        if isinstance(output, Unmeasurable):
            heard[name] = output
            return
        copy = replace(output, values=output.values.clone())
        heard[name] = found = _Heard(copy, axes.of(output.values), not axes.started)
        originals[name] = output.values, found

    microphones.run(batch.inputs, listen, axes)
    for name, (values, found) in originals.items():
        if found.axis is None:  # a later layer may have shown it
            heard[name] = replace(found, axis=axes.of(values))
    return heard


def _usable(heard: _Heard | Unmeasurable) -> _Heard:
    if isinstance(heard, Unmeasurable):
        raise heard
    return heard


def _reader(
    small: _Heard, large: _Heard, pool: Pool, batch: Prepared
) -> tuple[Reader, bool]:
    """Also say whether the axis of the features was taken on trust."""
    values = large.output.values
    samples = sample_axis(small.output.values, values)
    others = [axis for axis in range(values.ndim) if axis != samples]
    # A mask has the labels' shape, if each position has a label.
    marks = batch.mask if isinstance(batch.mask, Tensor) else batch.labels
    positions = marks.shape[1:]
    fitting = [
        axis
        for axis in others
        if positions == tuple(values.shape[i] for i in others if i != axis)
    ]
    wide = [axis for axis in others if values.shape[axis] > 1]
    needless = values.ndim < 3 or callable(pool) or large.output.mask is not None

    assumed = False
    if needless:
        axis = values.ndim - 1
    elif large.axis in others:
        axis = large.axis
    elif len(fitting) == 1:
        axis = fitting[0]
    elif len(wide) == 1 and values.ndim > 3:  # a map that was pooled to a point
        axis = wide[0]
    elif large.is_input or (pool == "flatten" and not positions):
        axis = others[-1] if values.ndim == 3 else others[0]
        assumed = pool != "flatten" or bool(positions)
    else:
        raise Unmeasurable(
            f"has shape {tuple(values.shape)} on 3 samples, and nothing shows which "
            f"axis holds the features; {_SAY_WHICH}"
        )
    features = -1 if needless or axis == others[-1] else others.index(axis) + 1
    typical = float(values.abs().mean())
    return Reader(values.ndim, samples, features, pool, typical), assumed


def _differ(a: Tensor, b: Tensor) -> bool:
    if a.shape != b.shape or not a.is_floating_point():
        return False
    slack = torch.finfo(a.dtype).eps ** (1 / 3)
    return bool((a - b).abs().max() > slack * b.abs().max() + slack**2.5)
