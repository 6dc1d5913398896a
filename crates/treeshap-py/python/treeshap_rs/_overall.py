"""The calls that are about the whole model, and not about one row."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple, overload

import numpy as np

from . import _choices, _native
from ._base import Explainer, Progress, Request
from ._effects import Ice, PartialDependence, PartialDependences
from ._explanation import Output
from ._means import Drift, Importance
from ._notices import warn
from ._tables import check_order, column_of, index_of

Feature = str | int


class Wanted(NamedTuple):
    """A feature, or None for every one, and its grid."""

    feature: Feature | None
    quantiles: int | None
    values: Any

    @classmethod
    def of(cls, feature: Any, grid: Any) -> Wanted:
        name = _choices.optional_name(feature)
        if grid is None:
            return cls(name, None, None)
        if isinstance(grid, (int, np.integer)):
            return cls(name, max(int(grid), 0), None)
        if isinstance(grid, (str, float)) or getattr(grid, "ndim", 1) != 1:
            raise TypeError("a grid is a list of values, or the number of quantiles")
        return cls(name, None, column_of(grid if hasattr(grid, "dtype") else list(grid)))


class Overall(Explainer):
    """The part of `TreeExplainer` and `TreeIG` that describes the model as a whole."""

    @overload
    def partial_dependence(
        self, feature: None = None, *, grid: int | None = None, scale: str | None = None
    ) -> PartialDependences: ...
    @overload
    def partial_dependence(
        self,
        feature: Feature | tuple[Feature, Feature],
        grid: Any = None,
        *,
        scale: str | None = None,
    ) -> PartialDependence: ...
    def partial_dependence(
        self, feature: Any = None, grid: Any = None, *, scale: str | None = None
    ) -> PartialDependence | PartialDependences:
        """The mean prediction over the whole background, as a feature or a pair is set to values.

        Without a feature it gives every one's curve. `grid` holds the values, or is a number of
        quantiles; for a pair it may be one of each. By default there is a value between each two
        thresholds, or each category. `scale` is "raw", "response" or "probability", and by default
        the explainer's.
        """
        if isinstance(feature, (tuple, list)):
            is_shared = grid is None or isinstance(grid, (int, np.integer))
            grids = [grid] * len(feature) if is_shared else list(grid)
            if not len(feature) == len(grids) == 2:
                raise ValueError("a pair needs two features, and a grid for each or for neither")
            wanted = list(map(Wanted.of, feature, grids))
        else:
            wanted = [Wanted.of(feature, grid)]
        if feature is None and wanted[0].values is not None:
            raise ValueError("a grid of values needs the feature that they are for")

        def curves_of(name: str, rows: Any) -> Ice:
            return self.ice(rows, f"name:{name}", None if len(wanted) == 2 else grid, scale=scale)

        found = _native.partial_dependence(self._engine, wanted, scale, self._run())
        for notice in found[0].notices if found else ():
            warn(notice)
        curves = [PartialDependence.of(native, curves_of) for native in found]
        return PartialDependences(curves) if feature is None else curves[0]

    def ice(
        self,
        X: Any,
        feature: Feature,
        grid: Any = None,
        *,
        scale: str | None = None,
        offset: Any = None,
        progress: Progress = False,
    ) -> Ice:
        """Each row's prediction as a feature is set to values; see `partial_dependence`."""
        request = self._read(X, offset=offset)
        found = _native.ice(request.ask(progress=progress), Wanted.of(feature, grid), scale)
        return Ice.of(found, request.labels)

    def importance(
        self,
        X: Any,
        y: Any = None,
        *,
        by: Any = None,
        weights: Any = None,
        vs: Explainer | Mapping[str, Explainer] | None = None,
        output: Output = None,
        offset: Any = None,
        progress: Progress = False,
    ) -> Importance:
        """Each feature's mean absolute value, in every output. No row's values are kept.

        `by` gives each row's cohort and `weights` its weight, either as an entry for each row or as
        the name of a column of `X`. `vs` is the explainer of a challenger, or several by name.
        """
        cohorts = None if by is None else column_of(_for_each_row("cohorts", X, by))

        def find(explainer: Explainer) -> _native.Importance:
            request = _weighted(explainer._read(X, y, offset=offset), X, weights)
            return _native.importance(request.ask(output, progress), cohorts)

        found = find(self)
        if vs is not None:
            others = vs if isinstance(vs, Mapping) else {"challenger": vs}
            tables = [(str(name), find(other)) for name, other in others.items()]
            found = _native.Importance.side_by_side([("champion", found), *tables])
        for notice in found.notices:
            warn(notice)
        return Importance.of(found)

    def drift(
        self,
        before: Any,
        after: Any,
        *,
        weights: Any = None,
        offset: tuple[Any, Any] | None = None,
        scale: str | None = None,
        progress: Progress = False,
    ) -> Drift:
        """How much of the change in the mean prediction between two tables is due to each feature.

        It is the mean interventional value of `after` against all of `before`, whatever the
        explainer's own background is. `weights` is the name of a column of both, or like `offset` a
        pair with an array for each.
        """
        if weights is None or isinstance(weights, str):
            weights = (weights, weights)
        offset = (None, None) if offset is None else offset
        if len(weights) != 2 or len(offset) != 2:
            raise ValueError("weights and offset are each a pair: for before, and for after")
        first = _weighted(self._read(before, offset=offset[0]), before, weights[0])
        second = _weighted(self._read(after, offset=offset[1]), after, weights[1])
        if first.explainer is not second.explainer:
            raise ValueError(
                "the pipeline computes otherwise on float32, small integers or sparse rows, and the"
                " two tables differ in that; give both in one form"
            )
        return Drift.of(_native.drift(second.ask(progress=progress), first.cases, scale))


def _for_each_row(what: str, table: Any, given: Any) -> Any:
    """An entry for each row, which `given` holds or names a column for."""
    if not isinstance(given, str):
        check_order(what, index_of(table), index_of(given))
        return given
    try:
        return table[given]
    except Exception as error:
        raise ValueError(f"the rows have no column {given!r} with the {what}") from error


def _weighted(request: Request, table: Any, weights: Any) -> Request:
    if weights is None:
        return request
    numbers = np.array(_for_each_row("weights", table, weights), np.float64).ravel()
    return request._replace(cases=request.cases.with_weights(numbers))
