"""One batch of a caller's data: the model's inputs, and perhaps their labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import mode
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from companion._common import checked
from companion._common.labels import label_array, require_aligned
from companion._models.nesting import (
    arrays_in,
    holds_arrays,
    is_whole,
    like,
    map_arrays,
)


@dataclass(frozen=True)
class Batch:
    """Some of the ``count`` rows of the inputs, which may come in any nesting."""

    inputs: Any
    count: int
    rows: Sequence[int]
    all_labels: NDArray[Any] | None = None

    @classmethod
    def of(cls, inputs: Any, name: str) -> "Batch":
        """All the rows of some inputs that have no labels."""
        inputs = _as_arrays(inputs, name)
        lengths = [len(array) for array in arrays_in(inputs) if array.ndim]
        if not lengths:
            got = (
                "a single number" if arrays_in(inputs) else f"a {type(inputs).__name__}"
            )
            raise ValueError(
                f"{name} must hold samples along its first axis, in an array, a tuple "
                f"or dict of arrays, a Dataset or a DataLoader, got {got}"
            )
        count = mode(lengths)
        return cls(inputs, count, range(count))

    @classmethod
    def labelled(cls, inputs: Any, labels: Any) -> "Batch":
        """All the rows of some inputs and their labels."""
        for array in arrays_in(inputs):
            require_aligned(array, labels, "data's inputs")
        inputs = _as_arrays(inputs, "data")
        labels = labels.detach().cpu() if torch.is_tensor(labels) else labels
        # Python objects take more room, so plain arrays are converted batch by batch.
        if torch.is_tensor(labels) and not labels.is_floating_point():
            labels = labels.numpy()
        elif not isinstance(labels, np.ndarray):
            labels = label_array(labels, "labels")
        if labels.ndim == 0:
            raise ValueError(
                f"data must come in batches, got the single label {labels.item()!r}; "
                "wrap the samples in a DataLoader"
            )
        lengths = {len(array) for array in arrays_in(inputs) if array.ndim}
        if len(labels) not in lengths:
            raise ValueError(
                f"data must have one input for each of its {len(labels)} labels, along "
                f"the first axis, got arrays of length {sorted(lengths)}; a list of "
                "arrays is read as several inputs, so stack a list of samples"
            )
        return cls(inputs, len(labels), range(len(labels)), labels)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def labels(self) -> NDArray[Any]:
        """The labels of these rows."""
        assert self.all_labels is not None
        return self.all_labels.take(self.rows, axis=0)

    def take(self, places: Sequence[int]) -> "Batch":
        """Return the rows at these places."""
        return replace(self, rows=[self.rows[place] for place in places])

    def split(self, size: int) -> list["Batch"]:
        """Cut into batches of at most ``size`` rows."""
        starts = range(0, len(self), size)
        return [replace(self, rows=self.rows[i : i + size]) for i in starts]

    def trial(self, size: int) -> "Batch":
        """Return the first ``size`` rows, with the last repeated if there are fewer."""
        return self.take([min(i, len(self) - 1) for i in range(size)])

    def spread(self, size: int) -> "Batch":
        """Return up to ``size`` rows, from the first to the last."""
        return self.take(
            np.unique(np.linspace(0, len(self) - 1, size, dtype=int)).tolist()
        )

    def has_rows(self, array: Any) -> bool:
        """No for an input that all samples share, like a causal mask."""
        return bool(array.shape[:1] == (self.count,))

    def sample_shapes(self) -> tuple[Any, ...]:
        """The shape and the type of one sample's part of each input."""
        return tuple(
            (tuple(array.shape[self.has_rows(array) :]), str(array.dtype))
            for array in arrays_in(self.inputs)
        )

    def form(self) -> str:
        """The nesting and the types of the inputs, whatever their sizes."""
        return repr(map_arrays(lambda array: array.dtype, self.inputs))

    def tensors(self, device: torch.device, dtype: torch.dtype, whole: str) -> Any:
        """Copy the inputs. ``whole`` is as :attr:`calls.Way.whole_numbers`."""
        kinds = {"given": None, "int64": torch.int64, "real": dtype}

        def convert(array: Any) -> Any:
            if self.has_rows(array):
                array = array[np.asarray(self.rows)]
            if not torch.is_tensor(array):
                if array.dtype.kind not in "biufc":
                    return array.tolist()  # names or texts, which ride along
                array = torch.from_numpy(array.astype(array.dtype.newbyteorder("=")))
            tensor: Tensor = array.detach()
            kind = kinds[whole] if is_whole(tensor) else dtype
            if tensor.is_complex():
                kind = dtype.to_complex()
            if tensor.device.type == "mps":  # which has no float64
                tensor = tensor.to(device)
            return tensor.to(device, kind, copy=True)

        return map_arrays(convert, self.inputs)


def _as_arrays(value: Any, name: str) -> Any:
    """The same nest, with tensors and NumPy arrays for its tables and plain lists."""
    if isinstance(value, Mapping):
        entries = {k: _as_arrays(v, f"{name}[{k!r}]") for k, v in value.items()}
        return like(value, entries)
    if isinstance(value, tuple | list) and holds_arrays(value):
        return like(value, [_as_arrays(entry, name) for entry in value])
    if torch.is_tensor(value) or not (
        isinstance(value, tuple | list | range) or hasattr(value, "__array__")
    ):
        return value
    array = checked.to_numpy(value, name)
    if array.dtype.kind == "O" and not all(isinstance(v, str) for v in array.flat):
        return checked.real_array(array, name)  # a table with columns of several types
    return array
