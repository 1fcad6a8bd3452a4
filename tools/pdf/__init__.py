"""``make pdf``: print each built page in Chromium, and bind them into one book."""

from tools import ROOT

SITE = ROOT / "_build" / "html"
PDF = SITE / "companion.pdf"
