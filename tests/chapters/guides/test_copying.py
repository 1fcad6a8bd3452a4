"""A reader replaces one cell of a guide, and copies the next one into a file."""

import ast
import warnings
from pathlib import Path

import jupytext
import pytest
import torch

from tests.what_if.guides import readers

GUIDES = Path(__file__).parents[3] / "book" / "guides"
NAMES = ["collapse-by-layer", "kernel-and-forecast", "lazy-to-rich"]


def cells(guide):
    """The code before the cell to replace, that cell's, and the code after it."""
    found = [c for c in jupytext.read(GUIDES / f"{guide}.md").cells if "outputs" in c]
    (at,) = (
        i for i, c in enumerate(found) if "parameters" in c.metadata.get("tags", [])
    )
    sources = [cell.source for cell in found]
    return sources[:at], sources[at], sources[at + 1 :]


def names(sources, context):
    nodes = list(ast.walk(ast.parse("\n".join(sources))))
    found = {n.id for n in nodes if isinstance(n, ast.Name) and type(n.ctx) is context}
    imported = {n.asname or n.name for n in nodes if isinstance(n, ast.alias)}
    return found | imported if context is ast.Store else found


@pytest.mark.parametrize("guide", NAMES)
def test_later_cells_need_only_the_capitals_of_the_replaced_cell(guide):
    before, replaced, after = cells(guide)
    private = {name for name in names([replaced], ast.Store) if not name.isupper()}
    assert private
    assert not (private - names(before, ast.Store)) & names(after, ast.Load)


@pytest.mark.parametrize(
    ("guide", "shorter", "printed"),
    [
        ("collapse-by-layer", "EPOCHS = 1", "head:input"),
        ("kernel-and-forecast", "X = X[:72]", "Forecast from 32"),
        ("lazy-to-rich", "STEPS, SCALES = 4, SCALES[:2]", "kernel change"),
    ],
)
def test_the_two_cells_run_alone(guide, shorter, printed, capsys):
    _, replaced, (copied, *_) = cells(guide)
    with torch.random.fork_rng(devices=[]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*forecast is rough")
        exec(f"{replaced}\n{shorter}\n{copied}", {})
    assert printed in capsys.readouterr().out


def test_the_loop_starts_from_the_same_weights_each_time():
    _, _, (copied, *_) = cells("collapse-by-layer")
    with torch.random.fork_rng(devices=[]):
        x, y = readers.table(90, seed=0)
        scope = {"MODEL": readers.Tabular(), "X_TRAIN": x, "Y_TRAIN": y, "EPOCHS": 3}
        scope |= {"CLASSIFIER": "out", "LAYERS": None, "POOL": "mean", "MASK": None}
        scope |= {"LEARNING_RATE": 0.05}
        exec(copied, scope)
        first = scope["history"]
        exec(copied, scope)
    assert scope["history"] == first
    assert first[3]["out:input"].trace_ratio < first[0]["out:input"].trace_ratio
