"""Partial dependence and ICE curves."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _choices, _native
from ._display import Lines, counted
from ._drawable import Drawable, columns_by_output, without_single_output
from ._explanation import Output
from ._plots import Plot
from ._result import Positions, Result, RowResult

Array = NDArray[np.float64]


class Points(NamedTuple):
    """A feature, with the values that it was set to."""

    feature: str
    #: Numbers or labels. NaN is missing.
    values: NDArray[Any]
    #: At all thresholds: for each value, the least and the greatest number with the same result.
    ranges: Array | None
    #: What each value stands for in words, such as "from 0.5".
    descriptions: list[str]
    #: The share of the background that each value stands for, or is nearest to.
    shares: Array | None

    @classmethod
    def of(cls, found: Mapping[str, Any]) -> Points:
        has_labels = any(isinstance(value, str) for value in found["values"])
        ranges = None
        if any(found["ranges"]):
            ranges = np.array([ends or [np.nan, np.nan] for ends in found["ranges"]])
        return cls(
            found["feature"],
            np.array(found["values"], object if has_labels else np.float64),
            ranges,
            found["descriptions"],
            None if found["shares"] is None else np.array(found["shares"]),
        )


@dataclass(frozen=True, eq=False, repr=False)
class PartialDependence(Result, Drawable[_native.PartialDependence]):
    """The mean prediction over the background, as one or two features are set to their values."""

    #: The first feature's values, by any second's, by outputs if there are several.
    values: Array
    #: For each of the one or two features.
    points: tuple[Points, ...]
    unit: str
    #: Words for what is predicted, such as `the class "repaid"`.
    explained: str
    _outputs: list[str]
    _drawn: _native.PartialDependence | None
    #: Gives some rows' own curves on the same grid.
    _curves_of: Callable[[Any], Ice] | None = field(default=None)

    @classmethod
    def of(
        cls, native: _native.PartialDependence, curves_of: Callable[[str, Any], Ice]
    ) -> PartialDependence:
        found = native.contents()
        points = tuple(map(Points.of, found["features"]))
        values = found["values"] if len(points) == 2 else found["values"][:, 0]
        return cls(
            without_single_output(values),
            points,
            found["unit"],
            found["explained"],
            found["outputs"],
            native,
            lambda rows: curves_of(points[0].feature, rows),
        )

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_curves_of": None}

    def __len__(self) -> int:
        return len(self.values)

    @property
    def grid(self) -> Any:
        """The feature's values, or a pair of such arrays."""
        grids = tuple(points.values for points in self.points)
        return grids[0] if len(grids) == 1 else grids

    def plot(self, *, ice: Any = None, output: Output = None, title: str | None = None) -> Plot:
        """The curve above the data's distribution, or a heat map of two features.

        `ice` holds some rows, whose own curves are drawn too.
        """
        drawn = self._native()
        lines = None
        if ice is not None and self._curves_of is not None:
            lines = (ice if isinstance(ice, Ice) else self._curves_of(ice))._native()
        return Plot(drawn.plot(_choices.optional_name(output), lines)).titled(title)

    def _summary(self) -> str:
        features = " and ".join(points.feature for points in self.points)
        return f"Partial dependence of {self.explained} on {features}, in {self.unit}"

    def _lines(self) -> Lines:
        first = self.points[0]
        means = columns_by_output(
            "mean", self.values.reshape(-1, len(self._outputs)), self._outputs
        )
        if len(self.points) == 1:
            columns = {"stands for": first.descriptions, **means, "share": first.shares}
            return Lines(columns, first.values, first.feature)
        second = self.points[1]
        pairs = {
            first.feature: np.repeat(first.values, len(second.values)),
            second.feature: np.tile(second.values, len(first.values)),
        }
        return Lines(pairs | means)


class PartialDependences(Result, Mapping[str, PartialDependence]):
    """Every feature's curve, by its name."""

    def __init__(self, curves: list[PartialDependence]) -> None:
        self._curves = {curve.points[0].feature: curve for curve in curves}

    def __getitem__(self, feature: str) -> PartialDependence:
        return self._curves[feature]

    def __iter__(self) -> Iterator[str]:
        return iter(self._curves)

    def __len__(self) -> int:
        return len(self._curves)

    def _summary(self) -> str:
        return f"Partial dependence on each of {counted(len(self), 'feature')}"

    def _lines(self) -> Lines:
        features: list[str] = []
        columns: dict[str, list[Any]] = {"at": []}
        for feature, curve in self.items():
            lines = curve._lines()
            features += [feature] * len(curve)
            columns["at"].extend(lines.index)
            for title, cells in lines.columns.items():
                columns.setdefault(title, []).extend(cells)
        return Lines(columns, features, "feature")


@dataclass(frozen=True, eq=False, repr=False)
class Ice(RowResult[Array], Drawable[_native.Ice]):
    """Each row's prediction as one feature is set to its values. A position gives a row's curve."""

    #: Rows by the feature's values, by outputs if there are several.
    values: Array
    points: Points
    unit: str
    #: Words for what is predicted, such as `the class "repaid"`.
    explained: str
    _outputs: list[str]
    _index: Any
    _drawn: _native.Ice | None

    @classmethod
    def of(cls, native: _native.Ice, index: Any) -> Ice:
        found = native.contents()
        values = without_single_output(found["values"])
        points = Points.of(found["features"][0])
        return cls(
            values, points, found["unit"], found["explained"], found["outputs"], index, native
        )

    @property
    def grid(self) -> NDArray[Any]:
        """The feature's values."""
        return self.points.values

    def plot(self, *, output: Output = None, title: str | None = None) -> Plot:
        """The curves, with their own mean."""
        return Plot(self._native().plot(_choices.optional_name(output))).titled(title)

    def _item(self, row: int) -> Array:
        curve: Array = self.values[row]
        return curve

    def _take(self, rows: Positions) -> Ice:
        drawn = None if self._drawn is None else self._drawn.select(rows.tolist())
        index = self._labels(rows)
        return dataclasses.replace(self, values=self.values[rows], _index=index, _drawn=drawn)

    def _summary(self) -> str:
        rows = counted(len(self), "row")
        return f"Curves of {self.explained} over {self.points.feature} for {rows}, in {self.unit}"

    def _lines(self) -> Lines:
        columns: dict[Any, Array] = {}
        for at, value in enumerate(self.grid.tolist()):
            if self.values.ndim == 2:
                columns[value] = self.values[:, at]
                continue
            for output, name in enumerate(self._outputs):
                columns[value, name] = self.values[:, at, output]
        return Lines(columns, self._index)
