"""Explanations, and their plots."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _choices, _native
from ._display import MOST_LINES, Lines, Preview, counted, listed, spelt
from ._plots import Plot, Subject
from ._result import (
    Positions,
    RowResult,
    is_names,
    is_position,
    named_positions,
    pandas,
    position,
    row_positions,
)

if TYPE_CHECKING:
    from ._base import Request

Array = NDArray[np.float64]
#: An output's name or number. A model with one output needs none.
Output = str | int | None
AxisName = Literal["row", "feature", "output"]
#: The fields of an explanation that are rows by outputs.
TOTALS = ("base_values", "predictions", "base_responses", "responses", "offsets")


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(RowResult["Explanation"]):
    """Attributions with all that is needed to read them. It does not need shap.

    A model with one output has no output axis, and a single 1-D row has no row axis. A group counts
    as one feature.

    It is indexed as `values` is, and by names: `[0]`, `[mask]`, `["age"]`, `[:9, ["age", "debt"]]`
    and `[..., "setosa"]` each give an explanation.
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
    _legend: _native.Legend
    _index: Any
    #: The axes of `values`.
    _axes: tuple[AxisName, ...]
    _request: Request | None = None
    #: Once rows are picked, their positions in the request.
    _rows: Positions | None = None
    #: Once features or outputs are picked, the same rows with all of both, and the positions in that.
    _whole: Explanation | None = None
    _players: Positions | None = None
    _outputs: Positions | None = None

    def __getstate__(self) -> dict[str, Any]:
        # A stored result must not carry the model and the background with it.
        return vars(self) | {"_request": None}

    @property
    def shape(self) -> tuple[int, ...]:
        """That of `values`."""
        return self.values.shape

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Explanation]:
        return (self[at] for at in range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype) if copy else np.asarray(self.values, dtype)

    def __getitem__(self, key: Any) -> Explanation:
        picked = self
        for axis, part in _by_axis(key, self._axes).items():
            if isinstance(part, slice) and part == slice(None):
                continue
            if axis == "feature":
                picked = picked._take_features(named_positions(part, self.feature_names, axis))
            elif axis == "output":
                picked = picked._take_outputs(named_positions(part, self._output_titles(), axis))
            elif is_position(part):
                picked = picked._take(position(part, len(self), axis))
            else:
                picked = picked._take(row_positions(part, self._index))
        return picked

    def _take(self, rows: int | Positions) -> Explanation:
        arrays = {name: getattr(self, name) for name in ("values", "data", *TOTALS)}
        kept = np.atleast_1d(rows)
        return replace(
            self,
            **{name: array[rows] for name, array in arrays.items() if array is not None},
            _index=self._labels(kept),
            _axes=self._axes_after("row", rows),
            _rows=_within(self._rows, kept),
            _whole=None if self._whole is None else self._whole._take(rows),
        )

    def _take_features(self, features: int | Positions) -> Explanation:
        kept = np.atleast_1d(features).tolist()
        return replace(
            self,
            values=np.take(self.values, features, self._axes.index("feature")),
            data=np.take(self.data, features, -1),
            feature_names=[self.feature_names[old] for old in kept],
            categories={
                new: self.categories[old] for new, old in enumerate(kept) if old in self.categories
            },
            groups=[new for new, old in enumerate(kept) if old in self.groups],
            _axes=self._axes_after("feature", features),
            _whole=self._with_everything(),
            _players=_within(self._players, np.atleast_1d(features)),
        )

    def _take_outputs(self, outputs: int | Positions) -> Explanation:
        arrays = {name: getattr(self, name) for name in ("values", *TOTALS)}
        if np.shape(arrays["offsets"]) != np.shape(self.base_values):
            # One offset serves all of a row's outputs.
            del arrays["offsets"]
        picked: dict[str, Any] = {
            name: np.take(it, outputs, -1) for name, it in arrays.items() if it is not None
        }
        kept = np.atleast_1d(outputs)
        titles = self._output_titles()
        names = [titles[old] for old in kept]
        in_model = _within(self._outputs, kept)
        is_one = len(kept) == 1
        return replace(
            self,
            **picked,
            output_names=None if isinstance(outputs, int) else names,
            explained=self._legend.explained_output(in_model[0]) if is_one else listed(names),
            _axes=self._axes_after("output", outputs),
            _whole=self._with_everything(),
            _outputs=in_model,
        )

    def _axes_after(self, axis: AxisName, picked: int | Positions) -> tuple[AxisName, ...]:
        """One position drops its axis, as in numpy."""
        if isinstance(picked, int):
            return tuple(other for other in self._axes if other != axis)
        return self._axes

    def _with_everything(self) -> Explanation:
        return self if self._whole is None else self._whole

    def _has_all_features(self) -> bool:
        return len(self.feature_names) == len(self._with_everything().feature_names)

    def _output_titles(self) -> list[str]:
        return self.output_names or [str(output) for output in range(self._legend.n_outputs)]

    def _summary(self) -> str:
        sizes = [counted(len(self._index), "row"), counted(len(self.feature_names), "feature")]
        if not self._has_all_features():
            sizes[1] += f" of {len(self._with_everything().feature_names):,}"
        return f"Explanation of {self.explained}, in {self.unit}: {', '.join(sizes)}"

    def _notes(self) -> list[str]:
        return [f"Method: {self._legend.method_name} against {self.background}"]

    def _lines(self) -> Lines:
        titles: list[Any] = self.feature_names
        if "output" in self._axes:
            titles = list(itertools.product(self.feature_names, self._output_titles()))
        columns = self.values.reshape(len(self._index), len(titles)).T
        return Lines(dict(zip(titles, columns, strict=True)), self._index)

    def _preview(self) -> Preview:
        if self._axes == ("feature",):
            return self._preview_of_one_row()
        first = self[: MOST_LINES + 1] if "row" in self._axes else self
        return Preview(self._summary(), first._lines(), self._notes())

    def _preview_of_one_row(self) -> Preview:
        largest = self[np.argsort(-np.abs(self.values), kind="stable")[: MOST_LINES + 1]]
        inputs = largest.data if largest.display_data is None else largest.display_data
        lines = Lines({"input": inputs, "value": largest.values}, largest.feature_names)
        totals = f"Base value {spelt(self.base_values)}, prediction {spelt(self.predictions)}"
        return Preview(self._summary(), lines, [totals, *self._notes()])

    def to_pandas(self) -> Any:
        """The values under the rows' own index, with a column for each feature.

        With several outputs, the columns have the two levels "feature" and "output".
        """
        pd = pandas()
        columns = pd.Index(self.feature_names)
        if "output" in self._axes:
            levels = [self.feature_names, self._output_titles()]
            columns = pd.MultiIndex.from_product(levels, names=["feature", "output"])
        values = self.values.reshape(len(self._index), len(columns))
        return pd.DataFrame(values, self._index, columns, copy=True)

    @property
    def display_data(self) -> NDArray[Any] | None:
        """`data` with the labels, and the word "group" for a group; None if there are neither."""
        if not self.categories and not self.groups:
            return None
        shown = np.array(self.data, object).reshape(len(self._index), len(self.feature_names))
        for feature, labels in self.categories.items():
            shown[:, feature] = [labels.get(code, code) for code in shown[:, feature]]
        shown[:, self.groups] = "group"
        return shown.reshape(np.shape(self.data))

    @property
    def factors(self) -> Array:
        """Under a log link, what each feature multiplies `base_responses` by."""
        self._legend.check_factors()
        return np.exp(self.values)

    def to_shap(self) -> Any:
        """The same as a `shap.Explanation`, for shap's plots.

        With only some of the features it has no base values, which they would not add up from.
        """
        try:
            import shap
        except ImportError as error:
            raise ImportError(
                "this needs shap; install it, or use explain(), which does not"
            ) from error
        names: Any = self.feature_names if "feature" in self._axes else self.feature_names[0]
        outputs = self.output_names
        if outputs is None and "output" in self._axes:
            outputs = [f"Output {title}" for title in self._output_titles()]
        return shap.Explanation(
            self.values,
            base_values=self.base_values if self._has_all_features() else None,
            data=self.data,
            display_data=self.display_data,
            feature_names=names,
            output_names=outputs,
            compute_time=self.compute_time,
        )

    def waterfall(
        self,
        row: int = 0,
        *,
        top: int = 10,
        output: Output = None,
        factors: bool = False,
        title: str | None = None,
    ) -> Plot:
        """One row, from its base value to its prediction; under a log link also as `factors`."""
        self._need_all_features("a waterfall")
        if factors:
            self._legend.check_factors()
        drawn = _native.waterfall(self._subject(output), self._row(row), top, factors)
        return Plot(drawn).titled(title)

    def side_by_side(
        self,
        other: Explanation,
        row: int = 0,
        *,
        titles: tuple[str, str] = ("A", "B"),
        top: int = 10,
        output: Output = None,
        title: str | None = None,
    ) -> Plot:
        """One row here and in an explanation with another background or method."""
        for side in (self, other):
            side._need_all_features("this plot")
        sides = [(titles[0], self._subject(output)), (titles[1], other._subject(output))]
        return Plot(_native.side_by_side(sides, self._row(row), top)).titled(title)

    def bar(self, *, top: int = 10, output: Output = None, title: str | None = None) -> Plot:
        """Each feature's mean absolute value."""
        return Plot(_native.bar(self._picked_subject(output), top)).titled(title)

    def beeswarm(self, *, top: int = 10, output: Output = None, title: str | None = None) -> Plot:
        """Every row's values, coloured by their inputs."""
        return Plot(_native.beeswarm(self._picked_subject(output), top)).titled(title)

    def dependence(
        self,
        feature: str | int | None = None,
        *,
        color: str | int | bool | None = True,
        output: Output = None,
        title: str | None = None,
    ) -> Plot:
        """The values of a feature or a group against its inputs.

        Args:
            feature: It may be a member of a group, for the group's values against that member. The
                only feature need not be named.
            color: The feature that colours the dots; True for the one that interacts most, and
                False or None for none. The plot says how it was chosen.
        """
        if feature is None or self._players is not None:
            feature = self._legend.players[self._player(feature)]
        question = None if self._request is None else self._origin().ask()
        colour = bool(color) if color is None or isinstance(color, bool) else _choices.name(color)
        drawn = _native.dependence(self._subject(output), question, _choices.name(feature), colour)
        return Plot(drawn).titled(title)

    def heat_map(self, *, top: int = 10, output: Output = None, title: str | None = None) -> Plot:
        """The mean absolute interaction of each pair of features, which it computes first."""
        self._need_all_features("a heat map")
        return Plot(self._origin().ask().heat_map(self._output(output), top)).titled(title)

    def staircase(
        self, row: int = 0, *, top: int = 25, output: Output = None, title: str | None = None
    ) -> Plot:
        """One row's prediction along TreeIG's path, which it traces first."""
        self._need_all_features("a staircase")
        request = self._origin()
        one = request._replace(cases=request.cases.select([self._row(row)]))
        return Plot(one.ask().staircase(self._output(output), top)).titled(title)

    def _need_all_features(self, plot: str) -> None:
        if not self._has_all_features():
            raise ValueError(
                f"{plot} needs all the features, and only some were picked; draw it from the"
                " explanation with all of them, where top= limits how many it names"
            )

    def _origin(self) -> Request:
        """These rows, as their explainer read them."""
        request = self._request
        if request is None:
            raise ValueError(
                "this plot needs the explainer, which a copied or stored explanation lacks"
            )
        if self._rows is None:
            return request
        return request._replace(cases=request.cases.select(self._rows.tolist()), labels=self._index)

    def _row(self, row: int) -> int:
        n_rows = len(self._index)
        if not -n_rows <= row < n_rows:
            raise ValueError(f"there is no row {row}; give a number below {n_rows}")
        return row % n_rows

    def _player(self, feature: str | int | None) -> int:
        """The position of a feature that is here among all the features."""
        if feature is None:
            if len(self.feature_names) > 1:
                raise ValueError(f"name one of the features {listed(self.feature_names)}")
            feature = self.feature_names[0]
            return self._with_everything().feature_names.index(feature)
        player = self._legend.find_player(_choices.name(feature))
        if self._players is not None and player not in self._players:
            raise ValueError(f"{feature!r} is not among those picked: {listed(self.feature_names)}")
        return player

    def _output(self, output: Output) -> int:
        """The position of an output that is here among the model's."""
        if output is None and self._outputs is not None and len(self._outputs) == 1:
            return int(self._outputs[0])
        found = self._legend.find_output(_choices.optional_name(output))
        if self._outputs is not None and found not in self._outputs:
            raise ValueError(f"the output {output!r} is not among those picked: {self.explained}")
        return found

    def _subject(self, output: Output) -> Subject:
        """These rows with all the features, picked or not."""
        whole = self._with_everything()
        data = np.atleast_2d(whole.data)
        n_rows, n_features = data.shape
        shape = n_rows, self._legend.n_outputs
        responses = whole.responses if whole.base_responses is None else None
        return Subject(
            self._legend,
            whole.values.reshape(n_rows, n_features, self._legend.n_outputs),
            [np.reshape(total, shape) for total in (whole.base_values, whole.predictions)],
            None if responses is None else np.reshape(responses, shape),
            None if whole.offsets is None else np.reshape(whole.offsets, (n_rows, -1)),
            data,
            whole._labels_of_categories(),
            self._output(output),
        )

    def _picked_subject(self, output: Output) -> Subject:
        """The same with only the features that are here, which need not add up."""
        subject = self._subject(output)
        if self._players is None:
            return subject
        return subject._replace(
            legend=self._legend.with_players(self._players.tolist()),
            values=subject.values[:, self._players],
            data=subject.data[:, self._players],
            labels=self._labels_of_categories(),
        )

    def _labels_of_categories(self) -> dict[int, list[tuple[float, str]]]:
        return {player: list(labels.items()) for player, labels in self.categories.items()}


def _by_axis(key: Any, axes: tuple[AxisName, ...]) -> dict[AxisName, Any]:
    """The part of an index that is for each axis. Names alone are those of features."""
    if not isinstance(key, tuple) and is_names(key) and "feature" in axes:
        return {"feature": key}
    parts = list(key) if isinstance(key, tuple) else [key]
    for at, part in enumerate(parts):
        if part is Ellipsis:
            parts[at : at + 1] = [slice(None)] * (len(axes) - len(parts) + 1)
            break
    if len(parts) > len(axes):
        raise IndexError(f"too many indices: the axes here are {', '.join(axes) or 'all picked'}")
    return dict(zip(axes, parts, strict=False))


def _within(earlier: Positions | None, picked: Positions) -> Positions:
    """The first positions of what is picked from an earlier pick, if there was one."""
    return picked if earlier is None else earlier[picked]
