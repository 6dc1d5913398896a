"""What results share: a native object that draws them, and their axis of outputs."""

from __future__ import annotations

from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Native = TypeVar("Native")


class Drawable(Generic[Native]):
    """A result whose plot is drawn by a native object. A stored one keeps only its numbers."""

    _drawn: Native | None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_drawn": None}

    def _native(self) -> Native:
        if self._drawn is None:
            raise ValueError("a copied or stored result keeps its numbers, but cannot be plotted")
        return self._drawn


def without_single_output(array: Array) -> Array:
    return array[..., 0] if array.shape[-1] == 1 else array


def columns_by_output(title: str, values: Array, outputs: list[str]) -> dict[str, Any]:
    """The columns of a table of lines by outputs; each names its output if there are several."""
    if len(outputs) == 1:
        return {title: values[:, 0]}
    return {f"{title} ({name})": values[:, at] for at, name in enumerate(outputs)}
