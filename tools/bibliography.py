"""Write the list of works in ``book/references.md`` from ``book/references.bib``.

Each work gets a heading, because that is what a link can reach in JupyterLab.
"""

import re
from typing import Any

from pybtex.database import parse_file

from tools import ROOT

PAGE = ROOT / "book" / "references.md"
BIBTEX = ROOT / "book" / "references.bib"
_MARK = "<!-- make format writes what follows from references.bib -->\n"
_ADDRESSES = {
    "doi": ("doi:{}", "https://doi.org/{}"),
    "eprint": ("arXiv:{}", "https://arxiv.org/abs/{}"),
    "url": ("Publisher's page", "{}"),
}


def _plain(text: str) -> str:
    return re.sub(r"[{}]|\\(?=&)", "", text)


def _work(year: str, entry: Any) -> str:
    authors = entry.persons["author"]
    *first, last = (
        " ".join([*a.first_names, *a.middle_names, *a.prelast_names, *a.last_names])
        for a in authors
    )
    fields = entry.fields
    venues = [fields[k] for k in ("journal", "booktitle", "publisher") if k in fields]
    title = fields["title"] + "." * (_plain(fields["title"])[-1] not in "?!")
    surname = " ".join([*authors[0].prelast_names, *authors[0].last_names])
    words = _plain(
        f"### {surname} {year}\n\n"
        f"{' and '.join(filter(None, [', '.join(first), last]))}. *{title}* "
        f"{', '.join([*venues[:1], fields['year']])}."
    )
    addresses = [
        f"[{label.format(fields[k])}](<{address.format(fields[k])}>)."
        for k, (label, address) in _ADDRESSES.items()
        if k in fields
    ]
    return " ".join([words, *addresses]) + "\n"


def renewed(page: str) -> str:
    """Return the page with its list up to date. A key with no year is left out."""
    works = [
        _work(year[0], entry)
        for key, entry in sorted(parse_file(BIBTEX).entries.items())
        if (year := re.search(r"\d{4}[a-z]?$", key))
    ]
    return "\n".join([page[: page.index(_MARK)] + _MARK, *works])
