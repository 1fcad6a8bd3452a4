"""Gather each layer's class moments in one or two passes, and make them metrics."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch

from companion._collapse.classifier import linear_classifier
from companion._collapse.layers import Layers
from companion._collapse.metrics import CollapseMetrics, Geometry, Options
from companion._collapse.moments import ClassMoments, ConstantFeatures
from companion._collapse.reading.activations import Unmeasurable
from companion._collapse.reading.listening import Microphones
from companion._collapse.reading.plan import plan, pools_by_layer
from companion._collapse.reading.roster import Roster
from companion._collapse.reading.stream import NOT_THE_SAME, Stream
from companion._collapse.reading.targets import Targets
from companion._collapse.small_samples import Quorum
from companion._common import memory
from companion._common.labels import Classes
from companion._models.precision import float32_is_cut_short
from companion._models.randomness import Generators, unspent
from companion._models.sources import LabelledBatches
from companion._models.tensors import native_dtype
from companion._models.twin import Twin, device_of, isolated


@dataclass(frozen=True)
class Findings:
    """What a survey found, by layer.

    Attributes:
        skipped: Why the other layers have no metrics.
        ratios: The trace ratio without and with the correction for a small sample.
    """

    metrics: dict[str, CollapseMetrics]
    pooling: dict[str, str]
    skipped: dict[str, str]
    ratios: dict[str, tuple[float, float]]


@dataclass(frozen=True)
class Survey:
    """One measurement of a model's layers, with the caller's choices."""

    layers: Layers
    data: LabelledBatches
    classes: Classes
    pool: Any
    mask: Callable[[Any], Any] | None
    passes: int
    options: Options
    progress: bool

    def measure(self) -> Findings:
        """Return the metrics of every layer that has them, in the order of running."""
        device = device_of(self.layers.model)
        with unspent(device) as generators:
            return isolated(lambda: self._measure(generators), device, gradients=False)

    def _measure(self, generators: Generators) -> Findings:
        pools = pools_by_layer(self.pool, self.layers)
        twin = Twin(self.layers.model, self._dtype(), generators)
        microphones = Microphones(twin, self.layers)
        batches = self.data.read(generators)
        if (first := next(batches, None)) is None:
            raise ValueError("labels must hold at least two classes, got no rows")
        with unspent(twin.device) as trial:  # so that both passes draw alike
            twin.generators = trial
            twin.fit(first.trial(2))
            targets = Targets(twin, self.classes, self.mask, first)
            roster = plan(microphones, targets, pools, first)
        twin.generators = generators
        stream = Stream(microphones, targets, roster, self.data.total(), self.progress)

        moments = _allocated(roster, scatter=self.passes == 1)
        quorums = {name: Quorum(self.options.min_count) for name in moments}
        sinks = {name: quorums[name].first_pass(moments[name].add) for name in moments}
        stream.read(chain([first], batches), sinks)
        targets.require_classes()
        shapes = {}
        for name in list(roster.readers):
            with roster.or_skip(name):
                shapes[name] = self._geometry(
                    name, moments[name], quorums[name], stream, twin.dtype
                )
        if self.passes == 2:
            generators.restore()
            sinks = {n: quorums[n].second_pass(shapes[n].revisit) for n in shapes}
            stream.read(self.data.read(generators), sinks, len(self.classes.names))
            for name in roster.readers:
                _require_same_samples(name, shapes[name], moments[name])

        metrics = {name: shapes[name].metrics() for name in roster.readers}
        if any(found.samples == found.classes for found in metrics.values()):
            warnings.warn(
                "every sample has a label of its own, so every layer looks collapsed; "
                "the labels are taken from the end of each batch",
                stacklevel=2,
            )
        pooling = {
            name: reader.describe(targets.per_position)
            for name, reader in roster.readers.items()
        }
        ratios = {name: shapes[name].both_ratios() for name in metrics}
        return Findings(metrics, pooling, roster.skipped, ratios)

    def _dtype(self) -> torch.dtype:
        model = self.layers.model
        double = native_dtype(model) == torch.float64 or float32_is_cut_short(
            device_of(model), convolutions=False
        )
        return torch.float64 if double else torch.float32

    def _geometry(
        self,
        name: str,
        moments: ClassMoments,
        quorum: Quorum,
        stream: Stream,
        dtype: torch.dtype,
    ) -> Geometry:
        classifier, reader = None, stream.roster.readers[name]
        if self.layers.name_of(name) == self.layers.classifier_input:
            classifier = linear_classifier(
                self.layers.classifier,
                self.classes.names,
                reader.width,
                self.layers.label_order(self.classes.names),
            )
        epsilon = torch.finfo(dtype).eps
        averaged = reader.axes > 2 and reader.pool == "mean"
        tiny = 0 <= moments.reach() <= 100 * epsilon * reader.typical < np.inf
        if averaged and tiny and not stream.targets.per_position:
            raise Unmeasurable(
                "is constant to rounding once averaged, as after an instance norm; "
                "choose another pool"
            )
        try:
            return Geometry(moments, quorum, self.options, classifier, epsilon)
        except ConstantFeatures:
            raise Unmeasurable(
                "is constant: all rows are equal, so NC1 is 0/0"
            ) from None


def _allocated(roster: Roster, scatter: bool) -> dict[str, ClassMoments]:
    widths = {name: reader.width for name, reader in roster.readers.items()}
    if scatter:
        widest = max(widths, key=widths.__getitem__)
        memory.require(
            8 * (sum(width**2 for width in widths.values()) + widths[widest] ** 2),
            f"Keeping Σ_W for each layer, of which {widest!r} has "
            f"{widths[widest]:,} features,",
            "use passes=2, which stores no Σ_W, or fewer layers or more pooling",
        )
    return {
        name: ClassMoments(width, scatter=scatter) for name, width in widths.items()
    }


def _require_same_samples(name: str, second: Geometry, first: ClassMoments) -> None:
    if not np.array_equal(second.revisited, first.counts):
        raise ValueError(NOT_THE_SAME + "its labels changed")
    if not second.saw_the_same_rows():
        raise ValueError(
            f"{NOT_THE_SAME}layer {name!r} saw other features; turn random "
            "augmentation off, pass list(data), or use passes=1"
        )
