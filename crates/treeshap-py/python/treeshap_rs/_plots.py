"""Pictures, and the arrays that they are drawn from."""

from __future__ import annotations

import os
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native

Array = NDArray[np.float64]


class Plot:
    """A picture. It shows by itself in a notebook."""

    def __init__(self, plot: _native.Plot) -> None:
        self._plot = plot

    @property
    def svg(self) -> str:
        """The picture as one `<svg>` element."""
        return self._plot.svg()

    def titled(self, title: str | None) -> Plot:
        """The same picture under a title, which replaces any that it had."""
        return Plot(self._plot.titled(title or ""))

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
