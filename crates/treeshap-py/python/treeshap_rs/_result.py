"""What every result can do: show itself briefly, become a frame, and give some of its rows.

A dataclass on these bases must say `repr=False`, or it gets the long repr back.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Generic, SupportsIndex, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from ._display import MOST_LINES, Lines, Preview, counted, listed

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


class ListResult(RowResult[Item], list[Item]):  # type: ignore[misc]
    """A result that is also a list, with an item for each row."""

    def __init__(self, items: Iterable[Item] = (), index: Any = None) -> None:
        list.__init__(self, items)
        self._labelled = list(self)
        self._given_index = index

    @property
    def _index(self) -> Any:
        """The labels no longer hold once the list has been sorted or changed."""
        is_as_made = len(self) == len(self._labelled) and all(
            map(operator.is_, self, self._labelled)
        )
        return (
            self._given_index if is_as_made and self._given_index is not None else range(len(self))
        )

    def _item(self, row: int) -> Item:
        return list.__getitem__(self, row)

    def _take(self, rows: Positions) -> Self:
        return type(self)(map(self._item, rows.tolist()), self._labels(rows))

    def __len__(self) -> int:
        return list.__len__(self)

    def __iter__(self) -> Iterator[Item]:
        return list.__iter__(self)


class NestedResult(ListResult[list[Item]]):
    """A list of named tuples for each row, with a line for each tuple."""

    #: The names of the tuples' fields.
    _fields: tuple[str, ...]

    def _rows_to_show(self) -> Positions:
        with_lines = (row for row, items in enumerate(self) if items)
        return np.fromiter(itertools.islice(with_lines, MOST_LINES + 1), np.intp)

    def _lines(self) -> Lines:
        rows = np.repeat(np.arange(len(self)), np.fromiter(map(len, self), np.intp))
        items = list(itertools.chain.from_iterable(self))
        return Lines(columns_of(items, self._fields), self._labels(rows))


def columns_of(items: Sequence[Any], names: Iterable[str]) -> dict[str, list[Any]]:
    """A column for each of those attributes of the items."""
    return {name: [getattr(item, name) for item in items] for name in names}


def pandas() -> Any:
    try:
        import pandas
    except ImportError as error:
        raise ImportError("to_pandas() needs pandas, which is not installed") from error
    return pandas


def is_position(key: Any) -> bool:
    try:
        operator.index(key)
    except TypeError:
        return False
    return not isinstance(key, bool)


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


def named_positions(key: Any, names: list[str], noun: str) -> int | Positions:
    """As `position` or `positions`, but names pick too, and nothing may be picked twice."""
    if is_position(key):
        return position(key, len(names), noun)
    if isinstance(key, str):
        if key not in names:
            raise KeyError(f"there is no {noun} {key!r} among {listed(names)}")
        return names.index(key)
    if is_names(key):
        picked = np.array([named_positions(name, names, noun) for name in key])
    elif _is_pandas(key) and key.dtype.kind == "b":
        picked = row_positions(key, pandas().Index(names))
    else:
        picked = positions(key, len(names), noun)
    if len(picked) == 0 or len(np.unique(picked)) < len(picked):
        raise IndexError(f"pick at least one {noun}, and none twice")
    return picked


def is_names(key: Any) -> bool:
    """Whether it is a name, or a list that starts with one."""
    return isinstance(key, str) or (
        isinstance(key, Collection)
        and not is_position(key)
        and isinstance(next(iter(key), None), str)
    )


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
