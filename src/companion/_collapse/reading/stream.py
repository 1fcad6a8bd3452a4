"""Run batches through a model, and turn each layer's output into rows of features."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from companion._collapse.moments import Sink
from companion._collapse.reading.activations import Output, Unmeasurable
from companion._collapse.reading.listening import Microphones
from companion._collapse.reading.roster import NEVER, SOMETIMES, Roster
from companion._collapse.reading.targets import Targets
from companion._common.checked import Array
from companion._common.progress import bar
from companion._models.batches import Batch

NOT_THE_SAME = "data must give the same samples on both passes, but "


@dataclass(frozen=True)
class Stream:
    """Hands each layer's rows, batch by batch, to that layer's sink."""

    microphones: Microphones
    targets: Targets
    roster: Roster
    total: int | None
    progress: bool

    def read(
        self,
        batches: Iterable[Batch],
        sinks: Mapping[str, Sink],
        known_classes: float = np.inf,
    ) -> None:
        """Go through the data once."""
        with closing(bar(batches, self.total, "Layers", self.progress)) as shown:
            for batch in shown:
                self._read_batch(batch, sinks, known_classes)

    def _read_batch(
        self, batch: Batch, sinks: Mapping[str, Sink], known_classes: float
    ) -> None:
        roster, prepared = self.roster, self.targets.prepare(batch)
        kept, classes = self.targets.classed(prepared)
        if not len(kept):
            return
        if classes.max() >= known_classes:
            raise ValueError(NOT_THE_SAME + "its labels changed")
        waiting = set(roster.readers)

        def listen(name: str, output: Output | Unmeasurable) -> None:
            if name not in waiting:
                if roster.skipped.get(name, NEVER) == NEVER:
                    roster.skip(name, SOMETIMES)
                return
            waiting.remove(name)
            with roster.or_skip(name):
                if isinstance(output, Unmeasurable):
                    raise output
                reader = roster.readers[name]
                features = reader.rows(output, prepared.labels.shape, prepared.mask)
                rows = features.detach().flatten(0, -2).cpu().numpy()[kept]
                sinks[name](_checked(name, rows, reader.width), classes)

        self.microphones.run(prepared.inputs, listen)
        for name in sorted(waiting):
            roster.skip(name, SOMETIMES)


def _checked(name: str, rows: Any, width: int) -> Array:
    if not np.isfinite(rows).all():
        raise ValueError(
            f"layer {name!r} must give finite features, got "
            f"{rows[~np.isfinite(rows)][0]}; look at the inputs and the weights, "
            "or leave it out of layers"
        )
    if rows.shape[1] != width:
        raise Unmeasurable(f"has {width} features, and later {rows.shape[1]}")
    return np.asarray(rows, np.float64)
