"""One worker, many workers and Dask give one result, whatever a cell does."""

import importlib
import os
import random
import threading
import warnings

import numpy as np
import pytest
import torch

from companion import sweep

# Each of CASES returns 1, unless an earlier call has left a trace.
TRACES = """
import decimal, functools, os, threading
import numpy as np
import shared

SEEN, COUNT, ARRAY, LOCK = [], 0, np.zeros(4), threading.Lock

def grow(xs):
    xs.append(0)
    return len(xs)

def a_global(): return grow(SEEN)
def a_default(xs=[]): return grow(xs)
def a_module(): return grow(shared.seen)

def an_assignment():
    global COUNT
    COUNT += 1
    return COUNT

def a_new_global():
    global NEW
    try:
        return NEW
    except NameError:
        NEW = 2
        return 1

def a_lazy_module():
    import lazy
    lazy.count = getattr(lazy, "count", 0) + 1
    return lazy.count

def an_array():
    ARRAY[:] += 1
    return ARRAY[0]

def an_attribute():
    an_attribute.calls += 1
    return an_attribute.calls
an_attribute.calls = 0

def the_environment():
    os.environ["SWEEP_TRACE"] = os.environ.get("SWEEP_TRACE", "") + "x"
    return len(os.environ["SWEEP_TRACE"])

def the_folder():
    found = os.path.exists("shared.py")
    os.chdir("..")
    return found

def a_setting():
    decimal.getcontext().prec += 1
    return decimal.getcontext().prec - 28

def closure(n, array):
    def count():
        nonlocal n
        n += 1
        array[0] += 1
        return n * array[0]
    return count

class Counter:
    everyone = []
    def __init__(self): self.mine = []
    def __call__(self): return grow(self.mine) * grow(self.everyone)

@functools.cache
def fibonacci(n): return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

BOXED = np.array([closure(0, np.zeros(1))])
CASES = [
    a_global, a_default, a_module, an_assignment, a_new_global, a_lazy_module,
    an_array, an_attribute, the_environment, the_folder, a_setting, Counter(),
    Counter().__call__, closure(0, np.zeros(2**18)), functools.partial(grow, []),
    lambda: BOXED[0](), lambda: fibonacci(80) > 0,
]

def cell(case, named, xs, k):
    return [case(), an_assignment() - (case is an_assignment), grow(xs), named is SEEN]
"""


def test_no_cell_leaves_a_trace(project, workers):
    project.write(shared="seen = []", lazy="", traces=TRACES)
    for space in project.run(TRACES), vars(importlib.import_module("traces")):
        grid = {"case": space["CASES"], "named": [space["SEEN"]], "xs": [[]]}
        got = sweep(space["cell"], grid | {"k": [1, 2]}, workers=workers)
        assert (got == 1).all(), np.argwhere(got != 1)
        assert (space["SEEN"], space["COUNT"], grid["xs"]) == ([], 0, [[]])
        assert "NEW" not in space and "SWEEP_TRACE" not in os.environ


MODEL = """
import os, threading
import settings

LOCK = threading.Lock()

class Net:
    WIDTH = 1

def version(): return 1

def cell(i):
    import lazy
    with LOCK, open("data.txt") as file:
        outside = [int(os.environ["SWEEP_RATE"]), int(file.read()), lazy.VALUE]
    assigned = [cell.gain, settings.SHIFT, Net.WIDTH, settings.patched()]
    return [*outside, *assigned, version()]
"""


def test_workers_see_what_the_caller_sees_now(project, workers, monkeypatch):
    project.write(model=MODEL, settings="SHIFT = 0\ndef patched(): return 0")
    model = importlib.import_module("model")
    for value in 1, 2:
        project.write(lazy=f"VALUE = {value}")
        project.write(model=MODEL.replace("return 1", f"return {value}"))
        importlib.reload(model)
        # An edit that was not reloaded counts nowhere.
        project.write(model=MODEL.replace("return 1", "return -1"))
        (project.folder / str(value)).mkdir()
        (project.folder / f"{value}/data.txt").write_text(str(value))
        monkeypatch.chdir(project.folder / str(value))
        monkeypatch.setenv("SWEEP_RATE", str(value))
        model.cell.gain = model.settings.SHIFT = model.Net.WIDTH = value
        model.settings.patched = lambda value=value: value
        assert sweep(model.cell, {"i": [0]}, workers=workers).tolist() == [[value] * 8]


def test_a_module_that_only_a_cell_imports_is_fresh(project, monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", False)
    source = "def cell(i):\n from . import lazy as mine\n return mine.VALUE"
    project.write(**{"lab/__init__": source})
    cell = importlib.import_module("lab").cell
    for value in 1, 2:
        project.write(**{"lab/lazy": f"VALUE = {value}"})
        assert sweep(cell, {"i": [0]}, workers=1) == value


NUMERICS = """
from dataclasses import dataclass
import numpy as np
import torch

X = np.random.default_rng(0).standard_normal((300, 600))[:, ::2]
NET = torch.nn.Linear(3, 1)
NET(torch.ones(3)).backward()

@dataclass
class Found:
    settings: list
    numbers: list
    draws: list

def cell(seed):
    settings = [
        torch.zeros(1).dtype, torch.is_grad_enabled(), np.geterr()["divide"],
        torch.get_float32_matmul_precision(), torch.is_autocast_enabled("cpu"),
    ]
    torch.set_default_dtype(torch.float16)
    NET.bias.add_(1)
    numbers = [*np.linalg.eigvalsh(X @ X.T), NET.bias.item(), NET.bias.grad.item()]
    return Found(settings, numbers, [np.random.rand(), torch.randn(1)])
"""


def test_settings_and_bits_are_the_same_everywhere(project, client):
    space = project.run(NUMERICS)
    bias, method = space["NET"].bias.clone(), space["Found"].__eq__
    torch.set_default_dtype(torch.float64)
    torch.set_float32_matmul_precision("high")
    try:
        with torch.no_grad(), np.errstate(divide="raise"), torch.autocast("cpu"):
            here, *others = (
                sweep(space["cell"], {"seed": [0]}, workers=workers)[0]
                for workers in (1, 2, client)
            )
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)
        torch.set_float32_matmul_precision("highest")
    assert here.settings == [torch.float64, False, "raise", "high", True]
    assert here.numbers[-2:] == [(bias + 1).item(), 1]
    assert others == [here, here]  # which a copy of the class would not be
    assert space["NET"].bias == bias and space["Found"].__eq__ is method


def test_dask_warns_that_it_shares_the_generator_of_random(project, client):
    cell = project.run("import random\ndef cell(i): return random.random()")["cell"]
    with pytest.warns(UserWarning, match=r"random\.Random\(seed\)"):
        sweep(cell, {"i": [0]}, workers=client)


def test_the_global_generators_follow_the_arguments_alone():
    draw = random.random

    def cell(x):
        return [draw(), np.random.rand(), torch.rand(1).item()]  # noqa: NPY002

    def states():
        numpy = np.random.get_state()  # noqa: NPY002
        return random.getstate(), [*numpy[1], numpy[2]], torch.get_rng_state().tolist()

    before = states()
    first = sweep(cell, {"x": [1, 2, 2]}, workers=1)
    assert states() == before and len(np.unique(first)) == 9
    cell(0)
    assert (sweep(cell, {"x": [2, 1]}, workers=1) == first[[1, 0]]).all()


@pytest.mark.parametrize(
    ("generator", "draw"),
    [
        (np.random.default_rng(0), lambda g: g.random()),
        (random.Random(0), lambda g: g.random()),
        (torch.Generator(), lambda g: torch.rand(1, generator=g).item()),
    ],
)
def test_cells_that_draw_from_one_generator_get_a_warning(generator, draw):
    with pytest.warns(UserWarning, match="same numbers"):
        a, b = sweep(lambda i: draw(generator), {"i": [0, 1]}, workers=1)
    assert a == b
    with warnings.catch_warnings(action="error"):
        sweep(lambda i: generator is None, {"i": [0, 1]}, workers=1)
        sweep(lambda i, g: draw(g), {"i": [0, 1], "g": [generator]}, workers=1)


def test_what_cannot_be_copied_works_here_and_is_refused_by_name_elsewhere(tmp_path):
    lock, seen = threading.Lock(), []

    def cell(x):
        seen.append(x)
        return lock.locked() + len(seen)

    assert sweep(cell, {"x": [1, lock]}, workers=1).tolist() == [1, 1]
    for options in {"workers": 2}, {"workers": 1, "cache": tmp_path}:
        with pytest.raises(TypeError, match=r"variable 'lock' of .* picklable"):
            sweep(cell, {"x": [1]}, **options)
        with pytest.raises(TypeError, match="picklable"):
            sweep(lambda x: 1 / 0, {"x": [1, lock]}, **options)


def test_read_only_and_mapped_arrays_are_not_copied(tmp_path):
    fixed, mapped = np.ones(9), np.memmap(tmp_path / "data", float, "w+", shape=9)
    fixed.setflags(write=False)
    got = sweep(
        lambda i: [fixed.ctypes.data, mapped.ctypes.data], {"i": [0]}, workers=1
    )
    assert got.tolist() == [[fixed.ctypes.data, mapped.ctypes.data]]


def test_a_memoized_function_runs_once_in_each_sweep(project, capsys):
    space = project.run("""
        import functools
        RATE = 1
        @functools.cache
        def load(): return print("loaded") or RATE
        def cell(i): return load()
        load()
        RATE = 2
    """)
    assert sweep(space["cell"], {"i": range(3)}, workers=1).tolist() == [2, 2, 2]
    assert space["load"]() == 1 and capsys.readouterr().out == "loaded\n" * 2
