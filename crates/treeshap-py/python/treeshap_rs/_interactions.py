"""Interactions of any order: each row's k-SII values, and the strongest over many rows."""

from __future__ import annotations

import bisect
import dataclasses
import functools
import operator
from collections.abc import ItemsView, Iterator, Mapping, Sequence, ValuesView
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._base import Array, Progress, Request
from ._display import MOST_LINES, Lines, Preview, counted
from ._drawable import without_single_output
from ._explanation import Output
from ._result import Positions, Result, RowResult

Names = tuple[str, ...]


class _Sets:
    """The sets of features that can have a value, numbered by size and then by their features."""

    def __init__(self, subsets: _native.Subsets, legend: _native.Legend) -> None:
        self._subsets = subsets
        self.legend = legend

    @functools.cached_property
    def names(self) -> list[str]:
        return self.legend.players

    @functools.cached_property
    def players(self) -> NDArray[np.int32]:
        """A line for each set, with the positions of its features and then -1."""
        return self._subsets.players()

    def __getstate__(self) -> dict[str, Any]:
        return {"legend": self.legend, "players": self.players}

    def named(self, numbers: NDArray[np.uint32]) -> list[Names]:
        names = self.names
        lines = self.players[numbers].tolist()
        return [tuple(names[player] for player in line if player >= 0) for line in lines]

    def find(self, key: Any, numbers: NDArray[np.uint32]) -> int | None:
        """The place among `numbers` of the set with these names. KeyError if it is no set."""
        try:
            wanted = sorted(map(self._position, key if isinstance(key, tuple) else (key,)))
        except (TypeError, ValueError, OverflowError) as error:
            raise KeyError(f"{key!r}: {error}") from None
        if len(set(wanted)) < len(wanted):
            raise KeyError(f"{key!r} names a feature twice")

        def sort_key(number: int) -> tuple[int, list[int]]:
            players = [player for player in self.players[number].tolist() if player >= 0]
            return len(players), players

        place = bisect.bisect_left(numbers, (len(wanted), wanted), key=sort_key)
        is_held = place < len(numbers) and sort_key(numbers[place])[1] == wanted
        return place if is_held else None

    def _position(self, name: Any) -> int:
        return self.legend.find_player(name if isinstance(name, str) else operator.index(name))


class _Row(NamedTuple):
    #: The numbers of the sets that the row holds, in increasing order.
    numbers: NDArray[np.uint32]
    #: Those sets by outputs.
    values: Array

    def largest(self, count: int | None = None) -> _Row:
        """Its sets, the largest in magnitude first. That of several outputs is their sum."""
        places = np.argsort(-np.abs(self.values).sum(axis=1), kind="stable")[:count]
        return _Row(self.numbers[places], self.values[places])


@dataclass(frozen=True, eq=False, repr=False)
class RowInteractions(Result, Mapping[Names, Any]):
    """One row's k-SII values, by tuples of names in feature order.

    It holds the tuples whose value is not 0, and looking up any other gives 0. That goes for the
    empty tuple too, so `base_value + sum(values()) + rest` is the prediction. With several outputs
    each value is an array.
    """

    order: int
    base_value: Any
    prediction: Any
    #: The sum of the values that `top` or `min_order` left out.
    rest: Any
    _row: _Row
    _sets: _Sets
    _output_names: Sequence[Any]

    def __getitem__(self, features: Names | str) -> Any:
        place = self._sets.find(features, self._row.numbers)
        values = self._row.values
        found = np.zeros(values.shape[1]) if place is None else values[place]
        return float(found[0]) if len(found) == 1 else found

    def __contains__(self, features: object) -> bool:
        try:
            return self._sets.find(features, self._row.numbers) is not None
        except KeyError:
            return False

    def __iter__(self) -> Iterator[Names]:
        return iter(self._sets.named(self._row.numbers))

    def __len__(self) -> int:
        return len(self._row.numbers)

    def items(self) -> ItemsView[Names, Any]:
        return self._as_dict(self._row).items()

    def values(self) -> ValuesView[Any]:
        return self._as_dict(self._row).values()

    def top(self, count: int) -> dict[Names, Any]:
        """The values of largest magnitude, the largest first."""
        return self._as_dict(self._row.largest(_at_least_one("count", count)))

    def _as_dict(self, row: _Row) -> dict[Names, Any]:
        return dict(zip(self._sets.named(row.numbers), _each(row.values), strict=True))

    def _summary(self) -> str:
        held = counted(len(self), "interaction")
        return f"{held} up to order {self.order}, in {self._sets.legend.unit}"

    def _lines(self, count: int | None = None) -> Lines:
        row = self._row.largest(count)
        features = self._sets.named(row.numbers)
        return Lines(_columns(features, row.values, "value", self._output_names))

    def _preview(self) -> Preview:
        return Preview(self._summary(), self._lines(MOST_LINES + 1), [])


@dataclass(frozen=True, eq=False, repr=False)
class Interactions(RowResult[RowInteractions]):
    """The k-SII values of some rows. `result[row]` maps tuples of names to values.

    `to_pandas()` has a line for each row and tuple, the largest of each row first.
    """

    order: int
    #: These three have a number for each row, and for each output if there are several.
    base_values: Array
    predictions: Array
    #: The sum of the values that `top` or `min_order` left out.
    rest: Array
    _rows: list[_Row]
    _sets: _Sets
    _output_names: Sequence[Any]
    _index: Any

    @property
    def feature_names(self) -> list[str]:
        return list(self._sets.names)

    @property
    def unit(self) -> str:
        return self._sets.legend.unit

    def _item(self, row: int) -> RowInteractions:
        return RowInteractions(
            order=self.order,
            base_value=self.base_values[row],
            prediction=self.predictions[row],
            rest=self.rest[row],
            _row=self._rows[row],
            _sets=self._sets,
            _output_names=self._output_names,
        )

    def _take(self, rows: Positions) -> Interactions:
        return dataclasses.replace(
            self,
            base_values=self.base_values[rows],
            predictions=self.predictions[rows],
            rest=self.rest[rows],
            _rows=[self._rows[row] for row in rows],
            _index=self._labels(rows),
        )

    def _summary(self) -> str:
        rows = counted(len(self), "row")
        return f"Interactions up to order {self.order} of {rows}, in {self.unit}"

    def _lines(self, most_of_a_row: int | None = None) -> Lines:
        rows = [row.largest(most_of_a_row) for row in self._rows]
        numbers = np.concatenate([np.zeros(0, np.uint32), *(row.numbers for row in rows)])
        no_values = np.zeros((0, len(self._output_names)))
        values = np.concatenate([no_values, *(row.values for row in rows)])
        # Rows share most of their sets, so each is named once.
        distinct, places = np.unique(numbers, return_inverse=True)
        named = self._sets.named(distinct)
        features = [named[place] for place in places.tolist()]
        counts = np.array([len(row.numbers) for row in rows], np.intp)
        labels = self._labels(np.repeat(np.arange(len(rows)), counts))
        return Lines(_columns(features, values, "value", self._output_names), labels)

    def _preview(self) -> Preview:
        with_lines = np.flatnonzero([len(row.numbers) for row in self._rows])
        start = self._take(with_lines[: MOST_LINES + 1])
        return Preview(self._summary(), start._lines(MOST_LINES + 1), [])


@dataclass(frozen=True, eq=False, repr=False)
class StrongestInteractions(Result):
    """Sets of features, ranked by the mean magnitude of their k-SII values.

    It is a sequence of pairs of a tuple of names and its mean, so `dict(result)` maps them.
    """

    order: int
    #: The tuples of names, the strongest first. Several outputs are ranked by their sum.
    features: list[Names]
    #: The mean magnitude of each, and in each output if there are several.
    values: Array
    unit: str
    n_rows: int
    _output_names: Sequence[Any]

    def __len__(self) -> int:
        return len(self.features)

    def __iter__(self) -> Iterator[tuple[Names, Any]]:
        return zip(self.features, _each(self._by_output()), strict=True)

    def __getitem__(self, ranks: int | slice) -> Any:
        if isinstance(ranks, slice):
            features = self.features[ranks]
            return dataclasses.replace(self, features=features, values=self.values[ranks])
        return self.features[ranks], self.values[ranks]

    def _by_output(self) -> Array:
        return self.values.reshape(len(self), len(self._output_names))

    def _summary(self) -> str:
        rows = counted(self.n_rows, "row")
        return f"The strongest interactions up to order {self.order} over {rows}, in {self.unit}"

    def _lines(self) -> Lines:
        columns = _columns(self.features, self._by_output(), "mean_absolute", self._output_names)
        return Lines(columns, range(1, len(self) + 1), "rank")


def interactions(
    request: Request, order: int, top: int | None, min_order: int | None, progress: Progress
) -> Interactions:
    wanted = _wanted(order, top, min_order)
    found = _native.interactions(request.ask(None, progress), wanted)
    return Interactions(
        order=wanted["order"],
        base_values=without_single_output(found["base_values"]),
        predictions=without_single_output(found["predictions"]),
        rest=without_single_output(found["rest"]),
        _rows=[_Row(*row) for row in found["rows"]],
        _sets=_Sets(found["subsets"], found["legend"]),
        _output_names=request.explainer.output_names or range(found["legend"].n_outputs),
        _index=request.labels,
    )


def strongest_interactions(
    request: Request,
    order: int,
    top: int | None,
    min_order: int | None,
    output: Output,
    progress: Progress,
) -> StrongestInteractions:
    wanted = _wanted(order, top, min_order)
    found = _native.strongest_interactions(request.ask(output, progress), wanted)
    names = found["legend"].players
    all_outputs = request.explainer.output_names or range(found["legend"].n_outputs)
    return StrongestInteractions(
        order=wanted["order"],
        features=[tuple(names[player] for player in players) for players in found["players"]],
        values=without_single_output(found["means"]),
        unit=found["legend"].unit,
        n_rows=request.cases.n_rows,
        _output_names=all_outputs if output is None else [output],
    )


def _wanted(order: int, top: int | None, min_order: int | None) -> dict[str, Any]:
    return {
        "order": _at_least_one("order", order),
        "top": None if top is None else _at_least_one("top", top),
        "min_order": None if min_order is None else _at_least_one("min_order", min_order),
    }


def _at_least_one(keyword: str, number: int) -> int:
    if isinstance(number, bool) or not isinstance(number, (int, np.integer)) or number < 1:
        raise ValueError(f"{keyword} must be a whole number from 1, not {number!r}")
    return int(number)


def _each(values: Array) -> list[Any]:
    """From sets by outputs, a float for each set, or an array if there are several outputs."""
    return values[:, 0].tolist() if values.shape[1] == 1 else list(values)


def _columns(
    features: list[Names], values: Array, title: str, output_names: Sequence[Any]
) -> dict[str, Any]:
    titles = [title] if len(output_names) == 1 else [f"{title} {name}" for name in output_names]
    sizes = np.fromiter(map(len, features), np.int64, len(features))
    return {"features": features, "order": sizes, **dict(zip(titles, values.T, strict=True))}
