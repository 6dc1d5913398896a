"""Explanations, and their plots."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _choices, _native

if TYPE_CHECKING:
    from ._base import Request

Array = NDArray[np.float64]
#: An output's name or number. A model with one output needs none.
Output = str | int | None


class Plot:
    """A picture. It shows by itself in a notebook."""

    def __init__(self, plot: _native.Plot) -> None:
        self._plot = plot

    @property
    def svg(self) -> str:
        """The picture as one `<svg>` element."""
        return self._plot.svg()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes SVG or PNG, as the name's extension says."""
        self._plot.save(path)

    def _repr_svg_(self) -> str:
        return self.svg


class Subject(NamedTuple):
    """One output of an explanation, as the native code draws it."""

    legend: _native.Legend
    values: Array
    totals: list[Array]
    #: Only where they do not follow from the predictions.
    responses: Array | None
    offsets: Array | None
    data: Array
    labels: dict[int, list[tuple[float, str]]]
    output: int


@dataclass(frozen=True, eq=False)
class Explanation:
    """Attributions with all that is needed to read them. It does not need shap.

    A model with one output has no output axis, and a single 1-D row has no row axis. A group counts
    as one feature.
    """

    #: Rows by features by outputs.
    values: Array
    #: The prediction when nothing is known: rows by outputs.
    base_values: Array
    #: The model's own prediction, computed apart from the values: rows by outputs.
    predictions: Array
    #: The base values and the predictions after the model's link, unless they are that already. A
    #: mean over members with links of their own has responses, but none for the base values.
    base_responses: Array | None
    responses: Array | None
    #: Each row's offset, if it was given one. The base values include it.
    offsets: Array | None
    #: The rows as the model read them, with codes in place of labels and NaN for a group.
    data: NDArray[Any]
    #: For each categorical feature, by position, the label of each code in `data`.
    categories: dict[int, dict[float, str]]
    #: The positions of the groups.
    groups: list[int]
    feature_names: list[str]
    output_names: list[str] | None
    #: Words for what is explained, such as `the class "repaid"`.
    explained: str
    #: "path", "interventional" or "ig"; the first two may end in "-banzhaf" or "-rescaled".
    method: str
    #: What the values, base values and predictions are measured in, such as "log-odds".
    unit: str
    response_unit: str
    #: What the rows were compared with.
    background: str
    #: That of the pinned explainer that made it, if one did.
    fingerprint: str | None
    #: The seconds that it took.
    compute_time: float
    _legend: _native.Legend = field(repr=False)
    _request: Request | None = field(default=None, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        # A stored result must not carry the model and the background with it.
        return vars(self) | {"_request": None}

    @property
    def display_data(self) -> NDArray[Any] | None:
        """`data` with the labels, if there are any."""
        if not self.categories:
            return None
        shown = self.data.astype(object)
        for feature, labels in self.categories.items():
            shown[..., feature] = np.frompyfunc(labels.get, 2, 1)(*[self.data[..., feature]] * 2)
        return shown

    @property
    def factors(self) -> Array:
        """Under a log link, what each feature multiplies `base_responses` by."""
        self._legend.check_factors()
        return np.exp(self.values)

    def to_shap(self) -> Any:
        """The same as a `shap.Explanation`, for shap's plots."""
        try:
            import shap
        except ImportError as error:
            raise ImportError(
                "this needs shap; install it, or use explain(), which does not"
            ) from error
        return shap.Explanation(
            self.values,
            base_values=self.base_values,
            data=self.data,
            display_data=self.display_data,
            feature_names=self.feature_names,
            output_names=self.output_names,
            compute_time=self.compute_time,
        )

    def waterfall(
        self, row: int = 0, *, top: int = 10, output: Output = None, factors: bool = False
    ) -> Plot:
        """One row, from its base value to its prediction; under a log link also as `factors`."""
        if factors:
            self._legend.check_factors()
        return Plot(_native.waterfall(self._subject(output), self._row(row), top, factors))

    def side_by_side(
        self,
        other: Explanation,
        row: int = 0,
        *,
        titles: tuple[str, str] = ("A", "B"),
        top: int = 10,
        output: Output = None,
    ) -> Plot:
        """One row here and in an explanation with another background or method."""
        sides = [(titles[0], self._subject(output)), (titles[1], other._subject(output))]
        return Plot(_native.side_by_side(sides, self._row(row), top))

    def bar(self, *, top: int = 10, output: Output = None) -> Plot:
        """Each feature's mean absolute value."""
        return Plot(_native.overview(self._subject(output), "bar", top))

    def beeswarm(self, *, top: int = 10, output: Output = None) -> Plot:
        """Every row's values, coloured by their inputs."""
        return Plot(_native.overview(self._subject(output), "beeswarm", top))

    def dependence(self, feature: str | int, *, output: Output = None) -> Plot:
        """One feature's values against its inputs."""
        at = self._legend.find_player(_choices.name(feature))
        return Plot(_native.overview(self._subject(output), "dependence", at))

    def heat_map(self, *, top: int = 10, output: Output = None) -> Plot:
        """The mean absolute interaction of each pair of features, which it computes first."""
        return Plot(self._origin().ask().heat_map(self._output(output), top))

    def staircase(self, row: int = 0, *, top: int = 25, output: Output = None) -> Plot:
        """One row's prediction along TreeIG's path, which it traces first."""
        request = self._origin()
        one = request._replace(cases=request.cases.select([self._row(row)]))
        return Plot(one.ask().staircase(self._output(output), top))

    def _origin(self) -> Request:
        if self._request is None:
            raise ValueError(
                "this plot needs the explainer, which a copied or stored explanation lacks"
            )
        return self._request

    def _row(self, row: int) -> int:
        n_rows = len(np.atleast_2d(self.data))
        if not -n_rows <= row < n_rows:
            raise ValueError(f"there is no row {row}; give a number below {n_rows}")
        return row % n_rows

    def _output(self, output: Output) -> int:
        return self._legend.find_output(None if output is None else _choices.name(output))

    def _subject(self, output: Output) -> Subject:
        data = np.atleast_2d(self.data)
        shape = len(data), self._legend.n_outputs
        responses = self.responses if self.base_responses is None else None
        return Subject(
            self._legend,
            self.values.reshape(shape[0], data.shape[1], shape[1]),
            [np.reshape(total, shape) for total in (self.base_values, self.predictions)],
            None if responses is None else np.reshape(responses, shape),
            None if self.offsets is None else np.reshape(self.offsets, (len(data), -1)),
            data,
            {player: list(labels.items()) for player, labels in self.categories.items()},
            self._output(output),
        )


class Event(NamedTuple):
    """What one feature does to the prediction at one point of TreeIG's path."""

    #: From 0 at the baseline to 1 at the row; None for a feature that switches.
    time: float | None
    feature: str
    #: The split's test is `value <= threshold`; None for a feature that switches.
    threshold: float | None
    #: The change in the prediction, with one for each output if there are several.
    jump: float | list[float]
