"""A title and a small table, as text and as HTML."""

import html
import unicodedata
from collections.abc import Sequence


def printable(text: str) -> str:
    """Spells out control characters, so that a name cannot drive the terminal."""
    return "".join(repr(x)[1:-1] if unicodedata.category(x) == "Cc" else x for x in text)


class Displayed:
    def _display(self) -> tuple[str, list[str], list[list[str]]]:
        """The title, the header and the rows that show the object."""
        raise NotImplementedError

    def __repr__(self) -> str:
        title, header, rows = self._display()
        lines = [list(map(printable, x)) for x in (header, *rows)] if rows else []
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        padded = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        return "\n".join([title, *padded])

    def _repr_html_(self) -> str:
        def row(tag: str, cells: Sequence[str]) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(x)}</{tag}>' for x in cells)}</tr>"

        title, header, rows = self._display()
        body = "".join(row("td", cells) for cells in rows)
        table = f"<table><thead>{row('th', header)}</thead><tbody>{body}</tbody></table>"
        # The classes keep a name with two dollar signs from being typeset as mathematics.
        start = f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{html.escape(title)}</b></p>'
        return f"{start}{table if rows else ''}</div>"
