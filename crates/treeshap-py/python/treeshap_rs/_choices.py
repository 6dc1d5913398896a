"""A constructor's arguments, as the JSON that the native code reads."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ._notices import warn
from ._sources import packages

#: One name or position, or several.
Features = str | int | Iterable[str | int]
#: For each feature or group, its code or a mapping with "code", "text" and any cases.
Codes = Mapping[str, str | Mapping[str, Any]]
#: The least response and the least that is too high, either of which may be None.
Ends = tuple[float | None, float | None]
#: The same or, for a model with several outputs, a mapping from one of them to that.
Responses = Ends | Mapping[str | int, Ends]


def name(given: Any) -> str | int:
    """A position stays a number, which tells it from a name."""
    is_position = isinstance(given, (int, np.integer)) and not isinstance(given, bool)
    return int(given) if is_position and given >= 0 else str(given)


def optional_name(given: Any) -> str | int | None:
    return None if given is None else name(given)


def listed(features: Features) -> list[str | int]:
    is_one = isinstance(features, (str, int, np.integer))
    several: Any = [features] if is_one else features
    return [name(given) for given in several]


def columns(features: Features) -> list[str]:
    return [str(column) for column in listed(features)]


def wording(codes: Codes) -> dict[str, Any]:
    return {
        str(feature): {"code": entry} if isinstance(entry, str) else _as_json(entry)
        for feature, entry in codes.items()
    }


def _as_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _as_json(inner) for key, inner in value.items()}
    return value.item() if isinstance(value, np.generic) else value


def response_range(responses: Responses | None) -> dict[str, Any] | None:
    if responses is None:
        return None
    ranges: list[tuple[Any, Any]]
    ranges = list(responses.items()) if isinstance(responses, Mapping) else [(None, responses)]
    if len(ranges) != 1 or np.shape(ranges[0][1]) != (2,):
        raise ValueError("where_response must be (low, high), or {output: (low, high)}")
    output, (low, high) = ranges[0]
    ends = {"from": None if low == -np.inf else low, "below": None if high == np.inf else high}
    return {**_as_json(ends), "output": optional_name(output)}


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
        warn("this masker keeps at most 100 rows; pass the data itself to use all")
    titles = getattr(data, "feature_names", getattr(data, "group_names", None))
    names = None if titles is None else [str(title) for title in titles]
    if names is not None and names == [str(at) for at in range(len(names))]:
        names = None
    weights = getattr(data, "weights", None) if weights is None else weights
    return data.data, names, weights
