"""Read a caller's data as batches, whatever form it has."""

from collections.abc import Iterable, Iterator, Mapping, Sized
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

from companion._common import checked
from companion._common.labels import UNLABELLED
from companion._models import loaders
from companion._models.batches import Batch
from companion._models.calls import Forward
from companion._models.nesting import (
    arrays_in,
    holds_arrays,
    is_array,
    is_binary,
    is_whole,
    like,
    with_arrays,
)
from companion._models.randomness import Generators

_LABEL_KEYS = ("labels", "label")
_LABEL_ARGUMENTS = (*_LABEL_KEYS, "y", "target", "targets")
_FORMS = (
    "a pair (inputs, labels), a tuple of inputs that ends with the labels, or a dict "
    "with the key 'labels' or 'label'"
)
_BATCH_SIZE = 256


class LabelledBatches:
    """Data with labels, which is streamed."""

    def __init__(self, data: Any, model: nn.Module, batch_size: int) -> None:
        if isinstance(data, Dataset):
            data = DataLoader(data, batch_size)
        self._data, self._size, self._forward = data, batch_size, Forward(model)
        self._whole = self._batch(data) if _is_one_batch(data) else None
        if is_array(data) or isinstance(data, str) or not isinstance(data, Iterable):
            raise TypeError(
                f"data must be {_FORMS}; or a Dataset, a DataLoader or an iterable of "
                f"such batches, got a {type(data).__name__}"
            )
        self.repeatable = not isinstance(data, Iterator)

    def total(self) -> int | None:
        """The number of batches, if that is known in advance."""
        if self._whole is not None:
            return -(-len(self._whole) // self._size)
        sized = isinstance(getattr(self._data, "dataset", self._data), Sized)
        return len(self._data) if sized and isinstance(self._data, Sized) else None

    def read(self, generators: Generators) -> Iterator[Batch]:
        """Go through the data once."""
        if self._whole is not None:
            return iter(self._whole.split(self._size))
        return filter(len, map(self._batch, loaders.read(self._data, generators)))

    def _batch(self, item: Any) -> Batch:
        if isinstance(item, Mapping) and (
            keys := [k for k in _LABEL_KEYS if k in item]
        ):
            return Batch.labelled(_without_labels(item), item[keys[0]])
        if isinstance(item, tuple | list) and len(item) == 2:
            if self._forward.is_ids_and_mask(item) and _is_padded(item[1]):
                raise ValueError(
                    "data looks like (input_ids, attention_mask), with no labels; add "
                    "them, or pass a dict if the second entry is the labels"
                )
            return Batch.labelled(*item)
        several = isinstance(item, tuple | list) and len(item) > 2
        if several and self._forward.accepts(*item[:-1]):
            return Batch.labelled(tuple(item[:-1]), item[-1])
        got = f"a {type(item).__name__}"
        if isinstance(item, Mapping):
            got += f" with the keys {list(item)}"
        elif isinstance(item, Sized):
            got += f" of length {len(item)}"
        if several:
            got += f", and the model's forward does not take {len(item) - 1} inputs"
        raise TypeError(
            f"each batch of data must be {_FORMS}, got {got}; a generator that yields "
            "(inputs, labels) for each batch can convert them"
        )


def samples(
    data: Any, name: str, model: nn.Module, generators: Generators, ordered: bool
) -> list[Batch]:
    """Read all of the inputs, less any labels, as runs of samples of one shape.

    ``ordered`` says whether the caller needs to know which sample is which.
    """
    forward = Forward(model)
    if isinstance(data, Dataset):
        data = DataLoader(data, _BATCH_SIZE)
    if isinstance(data, DataLoader):
        data = loaders.in_order(data, name, ordered)
    if _is_stream(data):
        items = loaders.read(data, generators)
        batches = [Batch.of(_inputs(b, name, forward, True), name) for b in items]
    else:
        batches = [Batch.of(_inputs(data, name, forward, False), name)]
    if not any(map(len, batches)):
        raise ValueError(f"{name} must hold samples along its first axis, got none")
    runs = _joined([batch for batch in batches if len(batch)])
    for run in runs:
        for array in arrays_in(run.inputs):
            _check_values(array, name, alone=is_array(run.inputs))
    return runs


def _is_one_batch(data: Any) -> bool:
    """Tell (inputs, labels) from a list of batches."""
    if isinstance(data, tuple | list) and len(data) >= 2:
        return is_array(data[-1]) or not holds_arrays(data[-1])
    return isinstance(data, Mapping)


def _is_stream(data: Any) -> bool:
    if isinstance(data, tuple | list):
        return bool(data) and all(
            holds_arrays(item) and not is_array(item) for item in data
        )
    return isinstance(data, Iterable) and not (
        hasattr(data, "shape") or isinstance(data, Mapping | str | range)
    )


def _without_labels(item: Mapping[Any, Any]) -> Any:
    return like(item, {k: v for k, v in item.items() if k not in _LABEL_KEYS})


def _is_padded(mask: Any) -> bool:
    """Whether each row is some ones and then only zeros."""
    return mask.ndim == 2 and bool(
        mask[:, 0].all() and (mask[:, :-1] >= mask[:, 1:]).all()
    )


def _inputs(item: Any, name: str, forward: Forward, streamed: bool) -> Any:
    """What the model is to be given, of a batch that may also hold labels."""
    if streamed and _has_one_label(item):
        raise ValueError(
            f"{name} must come in batches, got a sample with a single label; wrap the "
            "samples in a DataLoader"
        )
    if isinstance(item, Mapping):
        return _without_labels(item)
    if not (isinstance(item, tuple | list) and holds_arrays(item)):
        return item
    if isinstance(item, tuple) and len(item) == 1 and getattr(item[0], "ndim", 0) != 1:
        return _inputs(item[0], name, forward, streamed)
    alike = all(is_array(part) and part.shape == item[0].shape for part in item)
    if alike and not streamed and forward.accepts(item[0]):
        if isinstance(item, list) or not forward.accepts(*item[:-1]):
            if not (len(forward.positional) > 1 and forward.is_ids_and_mask(item)):
                return checked.to_numpy(item, name)  # a list of samples
        elif not forward.accepts(*item):
            if len(item) == 2 and item[0].ndim > 1:
                raise ValueError(
                    f"{name} is a pair of arrays of one shape, which may be two "
                    "samples or inputs and targets; pass the inputs alone"
                )
            if len(item) == 2:
                return checked.to_numpy(item, name)
    if len(item) > 1 and _ends_with_labels(item, name, forward, streamed):
        lengths = {array.shape[:1] for array in arrays_in(item[:-1])}
        if is_array(item[-1]) and lengths and item[-1].shape[:1] not in lengths:
            raise ValueError(
                f"{name} is read as inputs and labels, but their lengths differ; stack "
                "a list of samples, and join a list of batches"
            )
        item = item[:-1]
        if len(item) == 1 and isinstance(item[0], Mapping):
            return _without_labels(item[0])
    return item[0] if len(item) == 1 else item


def _has_one_label(item: Any) -> bool:
    labels = [item[1]] if isinstance(item, tuple | list) and len(item) == 2 else []
    if isinstance(item, Mapping):
        labels = [item[key] for key in _LABEL_KEYS if key in item]
    return any(isinstance(y, int | str) or getattr(y, "ndim", 1) == 0 for y in labels)


def _ends_with_labels(parts: Any, name: str, forward: Forward, streamed: bool) -> bool:
    if not is_array(parts[0]) and len(parts) == 2:  # (several inputs, labels)
        return True
    if not forward.accepts(*parts):
        return forward.accepts(*parts[:-1])
    if not forward.accepts(*parts[:-1]) or forward.is_ids_and_mask(parts):
        return False
    # The last entry would fill an optional argument.
    argument = "".join(forward.positional[len(parts) - 1 : len(parts)])
    last = checked.to_numpy(parts[-1], name)
    per_token = "mask" in argument or "input_ids" in forward.parameters
    if (
        argument in _LABEL_ARGUMENTS
        or last.dtype.kind in "OUS"
        or (per_token and last.ndim == 1)
        or (last.dtype.kind == "i" and (last == UNLABELLED).any())
    ):
        return True
    if "mask" in argument and is_binary(last):
        return False
    if streamed or "input_ids" in forward.parameters:
        raise ValueError(
            f"the last entry of {name}'s batches may be labels, or the model's "
            f"argument {argument or len(parts)!r}; give each batch as a dict of the "
            "model's arguments, or as (tuple_of_inputs, labels)"
        )
    return False


def _joined(batches: list[Batch]) -> list[Batch]:
    """Join neighbours of one shape, so that the batch size does not set the speed."""
    runs: list[list[Batch]] = []
    for batch in batches:
        if runs and _can_join(runs[-1][0], batch):
            runs[-1].append(batch)
        else:
            runs.append([batch])
    return [run[0] if len(run) == 1 else _concatenated(run) for run in runs]


def _can_join(a: Batch, b: Batch) -> bool:
    def frame(batch: Batch) -> Any:
        return with_arrays(batch.inputs, batch.sample_shapes())

    all_rows = all(x.has_rows(array) for x in (a, b) for array in arrays_in(x.inputs))
    return all_rows and bool(frame(a) == frame(b))


def _concatenated(run: list[Batch]) -> Batch:
    arrays = [
        torch.cat(parts) if torch.is_tensor(parts[0]) else np.concatenate(parts)
        for parts in zip(*(arrays_in(batch.inputs) for batch in run), strict=True)
    ]
    count = sum(map(len, run))
    return Batch(with_arrays(run[0].inputs, arrays), count, range(count))


def _check_values(array: Any, name: str, alone: bool) -> None:
    """Among several inputs, texts may ride along and a mask may hold −∞."""
    if alone and 0 in array.shape:
        raise ValueError(
            f"{name} must hold samples along its first axis, got shape "
            f"{tuple(array.shape)}"
        )
    if alone and not is_whole(array):
        checked.real_array(array, name)
