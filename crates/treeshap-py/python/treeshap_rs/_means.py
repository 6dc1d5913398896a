"""Results that are means over a table: importance and drift."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _choices, _native
from ._display import Lines, counted, spelt
from ._drawable import Drawable, columns_by_output, without_single_output
from ._explanation import Output
from ._plots import Plot
from ._result import Result

Array = NDArray[np.float64]


class ByFeature(Result):
    """A result whose `values` have a line for each feature, which its name gives."""

    values: Array
    feature_names: list[str]

    def __len__(self) -> int:
        return len(self.feature_names)

    def __getitem__(self, feature: str | int) -> Any:
        if not isinstance(feature, str):
            return self.values[feature]
        if feature not in self.feature_names:
            raise KeyError(feature)
        return self.values[self.feature_names.index(feature)]


@dataclass(frozen=True, eq=False, repr=False)
class Importance(ByFeature, Drawable[_native.Importance]):
    """Each feature's mean absolute value. `to_pandas()` has the most important first."""

    #: Features, by `columns` if there are several. NaN where a model lacks the feature.
    values: Array
    #: The same as shares of each column's sum, which can be compared between units.
    shares: Array
    #: The mean values with their signs.
    means: Array
    feature_names: list[str]
    #: What each column is: its model, cohort or output, or a tuple of those that differ.
    columns: list[Any]
    #: The unit and the number of rows of each column.
    units: list[str]
    n_rows: list[int]
    _ranking: list[int]
    _sources: list[str]
    _drawn: _native.Importance | None

    @classmethod
    def of(cls, native: _native.Importance) -> Importance:
        found = native.contents()
        columns = found["columns"]

        def table(key: str) -> Array:
            return without_single_output(np.array([it[key] for it in columns], np.float64).T)

        levels = [key for key in ("model", "cohort", "output") if any(it[key] for it in columns)]
        titles = [tuple(column[key] or "" for key in levels) for column in columns]
        return cls(
            values=table("importances"),
            shares=table("shares"),
            means=table("means"),
            feature_names=found["features"],
            columns=[title[0] if len(title) == 1 else title or "importance" for title in titles],
            units=[column["unit"] for column in columns],
            n_rows=[column["n_rows"] for column in columns],
            _ranking=found["ranking"],
            _sources=found["sources"],
            _drawn=native,
        )

    def plot(self, *, top: int = 10, title: str | None = None) -> Plot:
        """A bar for each column and each of the `top` features."""
        return Plot(self._native().plot(top)).titled(title)

    def _summary(self) -> str:
        units = " and ".join(dict.fromkeys(self.units))
        return f"Mean absolute values of {counted(len(self), 'feature')}, in {units}"

    def _notes(self) -> list[str]:
        return self._sources

    def _lines(self) -> Lines:
        ranked = self.values.reshape(len(self), -1)[self._ranking]
        names = [self.feature_names[at] for at in self._ranking]
        return Lines(dict(zip(self.columns, ranked.T, strict=True)), names, "feature")


class Movement(NamedTuple):
    """How one input differs between two tables. Each pair is before and after."""

    #: The mean of a number's finite values.
    means: tuple[float | None, float | None]
    #: The share of the rows in which it is missing.
    missing: tuple[float, float]
    #: The category whose share changes most, and its shares.
    category: str | None
    category_shares: tuple[float, float] | None


@dataclass(frozen=True, eq=False, repr=False)
class Drift(ByFeature, Drawable[_native.Drift]):
    """The change in the mean prediction between two tables, split among the features.

    With several outputs, every number gains a last axis.
    """

    #: For each feature. With `of_offsets` they add up to `after - before`.
    values: Array
    #: The part that is due to the rows' offsets, if they have any.
    of_offsets: Any
    #: The mean prediction of each table, in `unit`.
    before: Any
    after: Any
    #: The mean of each table's responses, if those are something else.
    responses: tuple[Any, Any] | None
    #: How each input moved.
    movements: dict[str, Movement]
    n_rows: tuple[int, int]
    feature_names: list[str]
    unit: str
    #: Words for what is predicted, such as `the class "repaid"`.
    explained: str
    _outputs: list[str]
    _descriptions: list[str]
    _drawn: _native.Drift | None

    @classmethod
    def of(cls, native: _native.Drift) -> Drift:
        found = native.contents()
        legend = found["legend"]
        before, after = map(_for_each_output, found["predictions"])
        responses = tuple(map(_for_each_output, found["responses"]))
        return cls(
            values=without_single_output(found["values"]),
            of_offsets=_for_each_output(found["of_offsets"]),
            before=before,
            after=after,
            responses=None if responses[0] is None else (responses[0], responses[1]),
            movements={it.pop("feature"): Movement(**it) for it in found["movements"]},
            n_rows=(found["n_rows"][0], found["n_rows"][1]),
            feature_names=legend.players,
            unit=legend.unit,
            explained=legend.explained,
            _outputs=found["outputs"],
            _descriptions=found["descriptions"],
            _drawn=native,
        )

    def plot(self, *, top: int = 10, output: Output = None, title: str | None = None) -> Plot:
        """The steps from the first table's mean prediction to the second's."""
        return Plot(self._native().plot(_choices.optional_name(output), top)).titled(title)

    def _summary(self) -> str:
        change = f"from {spelt(self.before)} to {spelt(self.after)}"
        return f"Drift in the mean of {self.explained}, {change} in {self.unit}"

    def _notes(self) -> list[str]:
        if self.of_offsets is None:
            return []
        return [f"The rows' offsets account for a further {spelt(self.of_offsets)}."]

    def _lines(self) -> Lines:
        values = self.values.reshape(len(self), -1)
        order = np.argsort(-np.abs(values).sum(axis=1), kind="stable")
        columns = columns_by_output("value", values[order], self._outputs)
        columns["movement"] = [self._descriptions[at] for at in order]
        return Lines(columns, [self.feature_names[at] for at in order], "feature")


def _for_each_output(numbers: list[float] | None) -> Any:
    if numbers is None:
        return None
    return numbers[0] if len(numbers) == 1 else np.array(numbers)
