"""What a chapter needs besides the mathematics: checks, figures, sliders, listings.

This serves the book and is no part of the public API.
"""

from companion._book.claims import Claim
from companion._book.figures import COLOURS, figure, panels
from companion._book.grids import sweep
from companion._book.runs import band, bundle
from companion._book.settings import by_scale, seeds
from companion._book.sliders import slider
from companion._book.text import listing, plus_minus, prose, span, table

__all__ = [
    "COLOURS",
    "Claim",
    "band",
    "bundle",
    "by_scale",
    "figure",
    "listing",
    "panels",
    "plus_minus",
    "prose",
    "seeds",
    "slider",
    "span",
    "sweep",
    "table",
]
