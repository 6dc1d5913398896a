"""What every result can do: show itself briefly, become a frame, and give some of its rows.

A dataclass on these bases must say `repr=False`, or it gets the long repr back.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Generic, SupportsIndex, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from ._display import MOST_LINES, Lines, Preview, counted

if TYPE_CHECKING:
    from typing_extensions import Self

Item = TypeVar("Item")
Positions = NDArray[np.intp]


class Result:
    """A result that shows as a sentence and the start of a table."""

    def _summary(self) -> str:
        """One line that says what this is."""
        raise NotImplementedError

    def _lines(self) -> Lines:
        """The whole table."""
        raise NotImplementedError

    def _notes(self) -> list[str]:
        """Sentences to show under the table."""
        return []

    def _preview(self) -> Preview:
        return Preview(self._summary(), self._lines(), self._notes())

    def to_pandas(self) -> Any:
        """The result as a `pandas.DataFrame`."""
        pd = pandas()
        lines = self._lines()
        index = lines.index
        if index is not None and not isinstance(index, pd.Index):
            index = pd.Index(index, name=lines.index_name, tupleize_cols=False)
        return pd.DataFrame(lines.columns, index=index)

    def __repr__(self) -> str:
        return self._preview().text()

    def _repr_html_(self) -> str:
        return self._preview().html()


class RowResult(Result, Generic[Item]):
    """A result with an item for each row.

    A position gives that row's item. A slice, a list of positions or a mask gives a result of the
    same kind, whose rows keep their labels.
    """

    #: A label for each row: the caller's pandas index, or else a range or an array of positions.
    _index: Any

    def _item(self, row: int) -> Item:
        """The item at a position from 0 that is known to exist."""
        raise NotImplementedError

    def _take(self, rows: Positions) -> Self:
        """The same result for those rows, whose `_index` is `self._labels(rows)`."""
        raise NotImplementedError

    def _labels(self, rows: Positions) -> Any:
        index = self._index
        return index.start + index.step * rows if isinstance(index, range) else index[rows]

    def _rows_to_show(self) -> Positions:
        """The first rows that have lines, and one more than can be shown if there are that many."""
        return np.arange(min(len(self), MOST_LINES + 1))

    def _preview(self) -> Preview:
        rows = self._rows_to_show()
        return Preview(self._summary(), self._take(rows)._lines(), self._notes())

    def __len__(self) -> int:
        return len(self._index)

    def __iter__(self) -> Iterator[Item]:
        return map(self._item, range(len(self)))

    @overload
    def __getitem__(self, rows: int | np.integer[Any]) -> Item: ...
    @overload
    def __getitem__(self, rows: slice | Iterable[Any]) -> Self: ...
    def __getitem__(self, rows: Any) -> Item | Self:
        if is_position(rows):
            return self._item(position(rows, len(self), "row"))
        return self._take(row_positions(rows, self._index))


def pandas() -> Any:
    try:
        import pandas
    except ImportError as error:
        raise ImportError("to_pandas() needs pandas, which is not installed") from error
    return pandas


def is_position(key: Any) -> bool:
    return isinstance(key, (int, np.integer)) and not isinstance(key, bool)


def position(key: SupportsIndex, count: int, noun: str) -> int:
    """The position from 0 for one that may count from the end."""
    at = operator.index(key)
    if not -count <= at < count:
        raise IndexError(f"there is no {noun} {at} among {counted(count, noun)}")
    return at % count


def positions(key: Any, count: int, noun: str) -> Positions:
    """The positions from 0 that a slice, a list of positions or a mask picks."""
    if isinstance(key, slice):
        return np.arange(*key.indices(count))
    given = np.asarray(key)
    if given.ndim != 1 or (given.size and given.dtype.kind not in "biu"):
        raise TypeError(f"pick {noun}s by a position, a slice, a list of positions or a mask")
    if given.dtype.kind == "b":
        if len(given) != count:
            raise IndexError(f"a mask of {len(given):,} does not fit {counted(count, noun)}")
        return np.flatnonzero(given)
    if given.size == 0:
        return np.arange(0)
    for extreme in (given.min(), given.max()):
        position(extreme, count, noun)
    return given.astype(np.intp) % count


def row_positions(key: Any, index: Any) -> Positions:
    """As `positions`, but a pandas mask goes by its labels, as it does in pandas."""
    if _is_pandas(key) and key.ndim == 1:
        if key.dtype.kind == "b":
            key = _aligned(key, index).to_numpy(dtype=bool, na_value=False)
        elif _is_pandas(index) and not index.equals(pandas().RangeIndex(len(index))):
            raise TypeError(
                "these could be labels or positions; pass a mask such as X.index.isin(labels),"
                " or positions as a list"
            )
    return positions(key, len(index), "row")


def _aligned(mask: Any, index: Any) -> Any:
    if not hasattr(mask, "iloc") or not _is_pandas(index) or mask.index.equals(index):
        return mask
    if not mask.index.is_unique or not index.isin(mask.index).all():
        raise IndexError(
            "the mask's index does not give each row one entry; to go by position, pass"
            " mask.to_numpy()"
        )
    return mask.reindex(index)


def _is_pandas(value: Any) -> bool:
    return any(kind.__module__.partition(".")[0] == "pandas" for kind in type(value).__mro__)
