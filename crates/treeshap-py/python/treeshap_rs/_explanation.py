"""Explanations, and their plots."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native

if TYPE_CHECKING:
    from ._base import Request

Array = NDArray[np.float64]
#: An output's name or number. A model with one output needs none.
Output = str | int | None


def position(what: str, wanted: str | int, names: list[str] | None, count: int) -> int:
    """The number of an output or a feature that a user gives by name, or else by number."""
    if names and str(wanted) in names:
        return names.index(str(wanted))
    if isinstance(wanted, (int, np.integer)) and 0 <= wanted < count:
        return int(wanted)
    named = f", or one of {names[:20]}" if names else ""
    raise ValueError(f"there is no {what} {wanted!r}; give a number below {count}{named}")


def output_number(output: Output, names: list[str] | None, count: int) -> int:
    if output is None and count > 1:
        raise ValueError(f"the model has {count} outputs; pick one with output=")
    return 0 if output is None else position("output", output, names, count)


def write_whole(path: str | os.PathLike[str], content: bytes) -> None:
    """Writes a file that appears whole or not at all."""
    target = Path(path).resolve()
    draft = target.with_name(f".treeshap-{os.urandom(6).hex()}")
    try:
        draft.write_bytes(content)
        draft.replace(target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)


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
        suffix = Path(path).suffix.lower()
        if suffix not in (".svg", ".png"):
            raise ValueError("the file name must end in .svg or .png")
        write_whole(path, self._plot.png() if suffix == ".png" else self.svg.encode())

    def _repr_svg_(self) -> str:
        return self.svg


class Subject(NamedTuple):
    """One output of an explanation, as the native code draws it."""

    values: Array
    ends: list[Array]
    responses: tuple[str, list[Array]] | None
    names: list[str]
    inputs: list[tuple[Array, list[tuple[float, str]] | None] | None]
    unit: str
    method: str
    background: str
    fingerprint: str | None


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
    #: The base values and the predictions after the model's link, unless they are that already.
    base_responses: Array | None
    responses: Array | None
    #: The rows as the model read them, with codes in place of labels and NaN for a group.
    data: NDArray[Any]
    #: For each categorical feature, by position, the label of each code in `data`.
    categories: dict[int, dict[float, str]]
    #: The positions of the groups.
    groups: list[int]
    feature_names: list[str]
    output_names: list[str] | None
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

    def waterfall(self, row: int = 0, *, top: int = 10, output: Output = None) -> Plot:
        """One row, from its base value to its prediction."""
        return Plot(_native.waterfall(self._subject(output), self._row(row), top))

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
        at = position("feature", feature, self.feature_names, len(self.feature_names))
        return Plot(_native.overview(self._subject(output), "dependence", at))

    def heat_map(self, *, top: int = 10, output: Output = None) -> Plot:
        """The mean absolute interaction of each pair of features, which it computes first."""
        matrix = self._origin().mean_absolute_interactions()[..., self._output(output)]
        return Plot(_native.heat_map(self._subject(output), matrix, top))

    def staircase(self, row: int = 0, *, top: int = 25, output: Output = None) -> Plot:
        """One row's prediction along TreeIG's path, which it traces first."""
        row, subject, at = self._row(row), self._subject(output), self._output(output)
        (events,) = self._origin().trace(slice(row, row + 1))
        jumps = [(event.feature, event.time, float(np.ravel(event.jump)[at])) for event in events]
        return Plot(
            _native.staircase(
                subject, subject.ends[0][row], [jump for jump in jumps if jump[2]], top
            )
        )

    def _origin(self) -> Request:
        if self._request is None:
            raise ValueError(
                "this plot needs the explainer, which a copied or stored explanation lacks"
            )
        return self._request

    def _row(self, row: int) -> int:
        n_rows = len(np.atleast_2d(self.data))
        return position("row", row + n_rows if row < 0 else row, None, n_rows)

    def _output(self, output: Output) -> int:
        has_several = self.values.ndim > self.data.ndim
        return output_number(output, self.output_names, self.values.shape[-1] if has_several else 1)

    def _subject(self, output: Output) -> Subject:
        data, at = np.atleast_2d(self.data).astype(np.float64, copy=False), self._output(output)

        def pick(array: Array) -> Array:
            array = np.asarray(array)[None] if self.data.ndim == 1 else array
            return array[..., at] if self.values.ndim > self.data.ndim else array

        responses = [pick(end) for end in (self.base_responses, self.responses) if end is not None]
        labels = {feature: list(labels.items()) for feature, labels in self.categories.items()}
        return Subject(
            pick(self.values),
            [pick(self.base_values), pick(self.predictions)],
            (self.response_unit, responses) if responses else None,
            self.feature_names,
            [
                None if feature in self.groups else (column, labels.get(feature))
                for feature, column in enumerate(data.T)
            ],
            self.unit,
            self.method,
            self.background,
            self.fingerprint,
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
