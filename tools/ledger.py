"""A Sphinx extension that lists the checks in the executed notebooks.

The directive ``ledger`` writes the tables, and the role ``claim`` links to one check.
"""

import collections
from functools import cache
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective, SphinxRole

from tools import notebooks

_COLUMNS = {  # heading: relative width
    "check": 16,
    "result": 44,
    "predicted": 14,
    "measured": 14,
    "standard error": 12,
}


def place(notebook: Any, check_id: str) -> str:
    """Where the sources state the result, by the notebook's longest matching prefix."""
    sources = notebook.metadata.get("sources", {})
    prefixes = [prefix for prefix in sources if check_id.startswith(prefix)]
    return sources[max(prefixes, key=len)] if prefixes else ""


@cache
def _chapters(source: Path) -> dict[str, list[dict[str, Any]]]:
    """Each chapter's checks, in the order of the table of contents."""
    contents = (source / "_toc.yml").read_text()
    chapters = {}
    for path in notebooks.chapters(source):
        notebook = notebooks.read(path)
        name = path.relative_to(source).with_suffix("").as_posix()
        checks = notebooks.checks(notebook)
        chapters[name] = [c | {"place": place(notebook, c["id"])} for c in checks]
    return {name: chapters[name] for name in sorted(chapters, key=contents.find)}


def _link(app: Sphinx, here: str, chapter: str, check_id: str) -> nodes.Element:
    if app.builder.format != "html":
        return nodes.inline(text=check_id)
    address = f"{app.builder.get_relative_uri(here, chapter)}#claim-{check_id}"
    return nodes.reference(text=check_id, refuri=address, internal=True)


def _row(*cells: list[nodes.Node]) -> nodes.row:
    entries = (nodes.entry("", *(nodes.paragraph("", "", n) for n in c)) for c in cells)
    return nodes.row("", *entries)


class Ledger(SphinxDirective):
    def run(self) -> list[nodes.Node]:
        self.env.note_reread()
        chapters = _chapters(Path(self.env.srcdir))
        kinds = collections.Counter(c["kind"] for cs in chapters.values() for c in cs)
        counts = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common())
        total = f"{len(chapters)} chapters hold {kinds.total()} checks: {counts}."
        result: list[nodes.Node] = [nodes.paragraph(text=total)]
        for chapter, checks in chapters.items():
            title = _title(Path(self.env.srcdir, f"{chapter}.ipynb"))
            result += [nodes.rubric(text=title), self._table(chapter, checks)]
        return result

    def _table(self, chapter: str, checks: list[dict[str, Any]]) -> nodes.table:
        body = nodes.tbody()
        for check in checks:
            kind = check["kind"] + ", headline" * check["headline"]
            link = _link(self.env.app, self.env.docname, chapter, check["id"])
            body += _row(
                [link, nodes.strong(text=check["verdict"])],
                [
                    nodes.Text(check["sentence"]),
                    nodes.emphasis(text=f"{kind}; {check['place']}"),
                ],
                *([nodes.Text(check[name])] for name in list(_COLUMNS)[2:]),
            )
        head = nodes.thead("", _row(*([nodes.Text(name)] for name in _COLUMNS)))
        widths = [nodes.colspec(colwidth=width) for width in _COLUMNS.values()]
        group = nodes.tgroup("", *widths, head, body, cols=len(widths))
        return nodes.table(
            "", group, classes=["ledger", "colwidths-given", "longtable"]
        )


def _title(path: Path) -> str:
    return notebooks.read(path).cells[0].source.strip("# \n").splitlines()[0]


class Claim(SphinxRole):
    def run(self) -> tuple[list[nodes.Node], list[nodes.system_message]]:
        for chapter, checks in _chapters(Path(self.env.srcdir)).items():
            if any(check["id"] == self.text for check in checks):
                return [_link(self.env.app, self.env.docname, chapter, self.text)], []
        raise ValueError(f"{self.env.docname}: there is no check {self.text}")


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_directive("ledger", Ledger)
    app.add_role("claim", Claim())
    return {"parallel_read_safe": True}
