"""Copy values by pickling them, in the same way for this process and for a worker."""

import functools
import io
import os
import pickle
import random
import sys
from collections.abc import Callable, Iterable, Mapping
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import cloudpickle
import numpy as np

from companion._sweep.sources import is_own

Definition = FunctionType | type | ModuleType
Memoized = functools._lru_cache_wrapper


class Same(NamedTuple):
    """Marks a value that a copy in this process shares with its original."""

    value: Any


def module_of(value: Any) -> str:
    attribute = "__name__" if isinstance(value, ModuleType) else "__module__"
    name = getattr(value, attribute, None)
    return name if isinstance(name, str) else "__main__"


def is_importable(value: Any) -> bool:
    """Whether another process can find a function or a class by its name."""
    found: Any = sys.modules.get(module_of(value))
    for name in value.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is value and module_of(value) != "__main__"


class Portable(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles for another process, and mends what cloudpickle alone gets wrong."""

    def reducer_override(self, value: Any) -> Any:
        for name, one in _one_in_each_process().items():
            if value is one:
                return _this_process, (name,)
        if isinstance(value, Memoized) and is_own(module_of(value)):
            extra = vars(value).keys() - vars(functools.cache(value.__wrapped__))
            return (
                memoized,
                (self.memo_key(value), value.__wrapped__, value.cache_parameters()),
                {name: vars(value)[name] for name in sorted(extra)},
            )
        if type(value) is functools.cached_property:  # holds a lock in Python 3.11
            return type(value), (value.func,), {"attrname": value.attrname}
        if type(value) is WeakKeyDictionary:  # as functools.singledispatch holds
            return WeakKeyDictionary, (dict(value),)
        if _is_plain_tensor(value):
            # torch would write all the storage behind a slice, and drop the gradient.
            grad = value.grad if value.is_leaf else None
            data = self.tensor_data(value.detach())
            arguments = type(value), *data, value.requires_grad, grad
            return _tensor, arguments, vars(value) or None, None, None, _set_attributes
        return super().reducer_override(value)

    def memo_key(self, function: Any) -> int:
        return id(function)

    def tensor_data(self, tensor: Any) -> tuple[Any, Any]:
        """A function that returns a copy of the tensor, and its arguments."""
        rebuild, arguments = tensor.clone().__reduce_ex__(5)
        return rebuild, arguments


class Local(Portable):
    """Pickles for this process: code is kept as it is, and arrays stay out of band."""

    def __init__(self, stream: io.BytesIO, kept: dict[int, Any]) -> None:
        self.buffers: list[pickle.PickleBuffer] = []
        super().__init__(stream, protocol=5, buffer_callback=self.buffers.append)
        self._kept = kept

    def reducer_override(self, value: Any) -> Any:
        if value is _kept or value is memoized:  # by name, for their stand-ins
            return NotImplemented
        if type(value) is Same:
            value = value.value
        elif not (
            isinstance(value, Definition | CodeType | np.ufunc | np.memmap)
            or type(value) is object
            or (
                isinstance(value, BuiltinFunctionType)
                and isinstance(value.__self__, ModuleType | type | None)
            )
        ):
            return super().reducer_override(value)
        self._kept[id(value)] = value
        return _kept, (id(value),)

    def tensor_data(self, tensor: Any) -> tuple[Any, Any]:
        return Same(tensor.clone), ()


class Reader(pickle.Unpickler):
    """Loads a pickle, with stand-ins for some of this module's functions."""

    def __init__(
        self,
        data: bytes,
        stand_ins: Mapping[Callable[..., Any], Callable[..., Any]],
        buffers: Iterable[Any] = (),
    ) -> None:
        super().__init__(io.BytesIO(data), buffers=buffers)
        self._stand_ins = {(__name__, f.__name__): g for f, g in stand_ins.items()}

    def find_class(self, module: str, name: str) -> Any:
        return self._stand_ins.get((module, name)) or super().find_class(module, name)


class Parcel:
    """A head that is pickled once, and tails that may refer to what it holds.

    So an argument that is one of the function's variables is still that variable in
    the copy.
    """

    def __init__(self, head: Any, kept: dict[int, Any] | None = None) -> None:
        """With ``kept``, which gathers the shared objects, it stays in this process."""
        self._kept = kept
        self._first, self.head = self._dump(head, None)

    def tail(self, tail: Any) -> bytes:
        return self._dump(tail, self._first)[1]

    def copy(self, tail: Any, memos: dict[int, Any]) -> tuple[Any, Any]:
        """Return new copies of the head and of ``tail``, in this process."""
        assert self._kept is not None
        last, data = self._dump(tail, self._first)
        # Nothing can change a read-only array, so it needs no copy.
        views = [buffer.raw() for buffer in self._first.buffers + last.buffers]
        buffers = (v if v.readonly else np.array(v, dtype=np.uint8) for v in views)
        return unpack(self.head + data, memos, self._kept, buffers)

    def generators(self) -> list[Any]:
        """The random generators in the head, other than the global ones."""
        kinds = [random.Random, np.random.Generator, np.random.RandomState]
        kinds += [torch.Generator] if (torch := sys.modules.get("torch")) else []
        shared = set(map(id, _one_in_each_process().values()))
        held = (value for _, value in self._first.memo.copy().values())
        return [v for v in held if type(v) in kinds and id(v) not in shared]

    def _dump(self, value: Any, after: Any) -> tuple[Any, bytes]:
        stream = io.BytesIO()
        local = self._kept
        pickler = Portable(stream, 5) if local is None else Local(stream, local)
        if after is not None:
            pickler.memo, pickler.globals_ref = after.memo, dict(after.globals_ref)
        pickler.dump(value)
        return pickler, stream.getvalue()


def unpack(
    data: bytes,
    memos: dict[int, Any],
    kept: Mapping[int, Any] | None = None,
    buffers: Iterable[Any] = (),
) -> tuple[Any, Any]:
    """Load a head and a tail. Loads with the same ``memos`` share functools' caches."""

    def once(key: int, *arguments: Any) -> Any:
        return memos.setdefault(key, memoized(key, *arguments))

    reader = Reader(data, {_kept: (kept or {}).__getitem__, memoized: once}, buffers)
    return reader.load(), reader.load()


class _Results(Portable):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type) and is_own(module_of(value)):
            if not is_importable(value):
                return _class, (_full_name(value), _dumps(Portable, value))
            return NotImplemented
        return super().reducer_override(value)


def dump_result(value: Any) -> bytes:
    return _dumps(_Results, value)


def load_result(data: bytes, definitions: Iterable[Any]) -> Any:
    """Load a result as an instance of the caller's own class, not of a copy of it."""

    def callers(name: str, copy: bytes) -> Any:
        classes = (d for d in definitions if isinstance(d, type))
        found = [each for each in classes if _full_name(each) == name]
        return found[0] if len(found) == 1 else _class(name, copy)

    return Reader(data, {_class: callers}).load()


def _dumps(kind: type[Portable], value: Any) -> bytes:
    stream = io.BytesIO()
    kind(stream, 5).dump(value)
    return stream.getvalue()


def _full_name(value: type) -> str:
    # cloudpickle does not keep the qualified name of a class.
    return f"{value.__module__}.{value.__name__}"


def _is_plain_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return (
        torch is not None
        and type(value) in (torch.Tensor, torch.nn.Parameter)
        and value.layout is torch.strided
        and not (value.is_quantized or value.is_nested or value.is_meta)
    )


def _one_in_each_process() -> dict[str, Any]:
    return {
        "environ": os.environ,
        "random": random._inst,
        "numpy": np.random.mtrand._rand,
        "torch": getattr(sys.modules.get("torch"), "default_generator", object()),
    }


# Stored cells name the functions below, so they must keep their names and arguments.


def _this_process(name: str) -> Any:
    if name == "torch":
        import torch  # noqa: F401
    return _one_in_each_process()[name]


def _kept(key: int) -> Any:
    raise pickle.UnpicklingError("this pickle cannot leave the process that made it")


def memoized(key: int, function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _class(name: str, copy: bytes) -> Any:
    return pickle.loads(copy)


def _tensor(kind: Any, make: Any, arguments: Any, tracked: bool, grad: Any) -> Any:
    tensor = make(*arguments)
    if kind is not type(tensor):
        tensor = kind(tensor, requires_grad=tracked)
    tensor.requires_grad_(tracked).grad = grad
    return tensor


def _set_attributes(value: Any, attributes: dict[str, Any]) -> None:
    vars(value).update(attributes)
