"""The start of a result's table, as text for a terminal and as HTML for a notebook."""

from __future__ import annotations

import html
import itertools
import numbers
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

MOST_LINES = 10
MOST_COLUMNS_IN_HTML = 20
#: Text shows as many columns as fit in this many characters.
TEXT_WIDTH = 100
LONGEST_CELL = 40
LONGEST_SENTENCE = 400


class Lines(NamedTuple):
    """A result as a table."""

    #: An array or a list under each title, all of one length. Tuples as titles give several levels.
    columns: Mapping[Any, Any]
    #: What each line is about: a pandas index, an array, a range or a list. None numbers them.
    index: Any = None
    #: What the index is called, such as "feature".
    index_name: str | None = None

    @property
    def n_lines(self) -> int:
        if self.index is not None:
            return len(self.index)
        return len(next(iter(self.columns.values()), ()))


class Preview(NamedTuple):
    """What is shown of a result."""

    summary: str
    #: The table, or so much of its start that it has more lines than are shown.
    lines: Lines
    notes: list[str]

    def text(self) -> str:
        shown: list[list[str]] = []
        room = TEXT_WIDTH
        for cells in self._columns(TEXT_WIDTH):
            width = max(map(len, cells))
            room -= width + 2
            if room < 0 and len(shown) > 1:
                break
            shown.append([cell.rjust(width) if shown else cell.ljust(width) for cell in cells])
        table = ["  ".join(line).rstrip() for line in zip(*shown, strict=True)]
        return "\n".join([_shortened(self.summary), *table, *self._footnotes(len(shown) - 1)])

    def html(self) -> str:
        shown = self._columns(MOST_COLUMNS_IN_HTML)
        parts = [_element("p", _shortened(self.summary))]
        if shown:
            titles, *body = zip(*shown, strict=True)
            parts.append('<table class="dataframe"><thead><tr>')
            parts += [_element("th", title) for title in titles]
            parts.append("</tr></thead><tbody>")
            for label, *cells in body:
                data = "".join(_element("td", cell) for cell in cells)
                parts.append(f"<tr>{_element('th', label)}{data}</tr>")
            parts.append("</tbody></table>")
        parts += [_element("p", note) for note in self._footnotes(len(shown) - 1)]
        # The classes keep a notebook from reading dollar signs in names as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def _columns(self, most: int) -> list[list[str]]:
        """The index and at most so many columns, each as its title and then its first cells."""
        lines = self.lines
        if lines.n_lines == 0:
            return []
        index = range(lines.n_lines) if lines.index is None else lines.index
        titled = [(lines.index_name or "", index), *itertools.islice(lines.columns.items(), most)]
        return [[_cell(title), *map(_cell, cells[:MOST_LINES])] for title, cells in titled]

    def _footnotes(self, n_columns_shown: int) -> list[str]:
        left_out = []
        if self.lines.n_lines > MOST_LINES:
            left_out.append("more lines")
        if self.lines.n_lines and n_columns_shown < len(self.lines.columns):
            left_out.append(counted(len(self.lines.columns) - n_columns_shown, "more column"))
        rest = [f"... and {' and '.join(left_out)}, in to_pandas()"] if left_out else []
        return [*rest, *map(_shortened, self.notes)]


def counted(count: int, noun: str) -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(names: list[str]) -> str:
    """The first few names."""
    rest = f" and {len(names) - MOST_LINES:,} more" if len(names) > MOST_LINES else ""
    return ", ".join(names[:MOST_LINES]) + rest


def spelt(value: Any) -> str:
    """A value as a person would write it, with four digits or all of the whole ones."""
    if value is None:
        return ""
    if isinstance(value, (float, np.floating)):
        return f"{value:.0f}" if 1e4 <= abs(float(value)) < 1e15 else f"{value + 0.0:.4g}"
    if isinstance(value, (str, bytes, numbers.Number)):
        return str(value)
    if isinstance(value, Mapping):
        return ", ".join(f"{key} = {spelt(inner)}" for key, inner in value.items())
    if isinstance(value, Iterable):
        return ", ".join(map(spelt, itertools.islice(value, LONGEST_CELL)))
    return str(value)


def _cell(value: Any) -> str:
    return _shortened(spelt(value), LONGEST_CELL)


def _shortened(text: str, longest: int = LONGEST_SENTENCE) -> str:
    """On one line, and with nothing in it that a terminal would obey."""
    if len(text) > longest:
        text = text[: longest - 3] + "..."
    return "".join(character if character.isprintable() else " " for character in text)


def _element(tag: str, text: str) -> str:
    return f"<{tag}>{html.escape(text)}</{tag}>"
