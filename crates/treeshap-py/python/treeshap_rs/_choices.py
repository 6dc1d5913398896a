"""A constructor's arguments, as plain values that the native code reads and pickle keeps."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ._sources import packages

#: One name or position, or several.
Features = str | int | Iterable[str | int]
#: For each feature or group, its code or a mapping with "code" and "text".
Codes = Mapping[str, str | Mapping[str, str]]


class Choices(NamedTuple):
    method: str
    background: NDArray[Any] | None
    weights: list[float] | None
    paired: bool
    #: The key columns, and the key of each background row.
    matching: tuple[list[str], list[str]] | None
    names: list[str] | None
    scale: str
    switching: list[str]
    groups: list[tuple[str, list[str]]]
    codes: list[tuple[str, str | None, str | None]]
    never: list[str]
    classes: list[str] | None


def listed(features: Features) -> list[str]:
    return [str(features)] if isinstance(features, (str, int)) else [str(name) for name in features]


def code_list(codes: Codes) -> list[tuple[str, str | None, str | None]]:
    entries = {
        name: {"code": entry} if isinstance(entry, str) else entry for name, entry in codes.items()
    }
    for name, entry in entries.items():
        if set(entry) - {"code", "text"}:
            raise ValueError(f'the reason code of {name!r} may have only "code" and "text"')
    return [(str(name), entry.get("code"), entry.get("text")) for name, entry in entries.items()]


def unwrap(data: Any, weights: Any) -> tuple[Any, list[str] | None, Any]:
    """The rows, names and weights in one of shap's maskers or k-means summaries."""
    if "shap" not in packages(data):
        return data, None, weights
    is_plain = getattr(data, "clustering", None) is None and type(data).__name__ != "Impute"
    if not is_plain or not hasattr(data, "data"):
        raise ValueError(
            f"a {type(data).__name__} masker is not supported; pass the background rows"
        )
    if len(data.data) == getattr(data, "max_samples", None) == 100:
        warnings.warn(
            "this masker keeps at most 100 rows; pass the data itself to use all", stacklevel=4
        )
    names = getattr(data, "feature_names", getattr(data, "group_names", None))
    if names is not None and [str(name) for name in names] == [str(at) for at in range(len(names))]:
        names = None
    weights = getattr(data, "weights", None) if weights is None else weights
    return data.data, None if names is None else [str(name) for name in names], weights
