"""A title and a small table, as text and as HTML."""

import html
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass


def printable(text: str) -> str:
    """Spells out control characters, so that a name cannot drive the terminal."""
    return "".join(repr(x)[1:-1] if unicodedata.category(x) == "Cc" else x for x in text)


@dataclass
class Display:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def text(self) -> str:
        lines = [list(map(printable, x)) for x in (self.header, *self.rows)] if self.rows else []
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        padded = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        return "\n".join([self.title, *padded])

    def html(self) -> str:
        def row(tag: str, cells: Sequence[str]) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(x)}</{tag}>' for x in cells)}</tr>"

        body = "".join(row("td", cells) for cells in self.rows)
        table = f"<table><thead>{row('th', self.header)}</thead><tbody>{body}</tbody></table>"
        # The classes keep a name with two dollar signs from being typeset as mathematics.
        start = (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{html.escape(self.title)}</b></p>'
        )
        return f"{start}{table if self.rows else ''}</div>"
