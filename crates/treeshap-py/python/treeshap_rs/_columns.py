"""One view of a column, whichever library holds it."""

from __future__ import annotations

import decimal
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._sources import packages


class Coded(NamedTuple):
    """A column as positions among its distinct values; -1 is missing."""

    codes: NDArray[Any]
    values: list[Any]
    #: Whether the positions are the codes of a category type, not just an order of appearance.
    is_category: bool = False


Column = NDArray[Any] | Coded


class Frame(NamedTuple):
    """A table whose columns are read only when asked for."""

    #: None if its columns have only positions.
    names: list[str] | None
    shape: tuple[int, int]
    column: Callable[[int], Column]
    #: Which columns are plain numbers, and what reads some of those at once, where that is quicker.
    numeric: Sequence[bool] = ()
    block: Callable[[list[int]], NDArray[Any]] | None = None
    #: Whether the names are only the numbers that pandas gives to columns without any.
    is_numbered: bool = False

    def without(self, dropped: Sequence[str]) -> Frame:
        kept = [(at, name) for at, name in enumerate(self.names or ()) if name not in dropped]
        return Frame(
            [name for _, name in kept],
            (self.shape[0], len(kept)),
            lambda at: self.column(kept[at][0]),
        )


def frame_of(data: Any) -> Frame | None:
    """A pandas, polars or Arrow table, or else None."""
    kinds = packages(data)
    if "pandas" in kinds:
        return _pandas_frame(data.to_frame().T.infer_objects() if data.ndim == 1 else data)
    if "polars" in kinds and hasattr(data, "to_series"):
        return Frame(data.columns, data.shape, lambda at: _polars(data.to_series(at)))
    if "pyarrow" in kinds and hasattr(data, "column_names"):
        return Frame(data.column_names, data.shape, lambda at: _arrow(data.column(at)))
    return None


def _pandas_frame(data: Any) -> Frame:
    titles, everything = data.columns.tolist(), list(range(data.shape[1]))
    return Frame(
        # XGBoost joins the levels of a column's name with spaces.
        [" ".join(map(str, title)) if isinstance(title, tuple) else str(title) for title in titles],
        data.shape,
        lambda at: _pandas(data.iloc[:, at]),
        [isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in data.dtypes.tolist()],
        lambda at: (data if at == everything else data.iloc[:, at]).to_numpy(np.float64),
        set(titles) == set(everything),
    )


def frame_of_array(array: NDArray[Any], names: list[str] | None = None) -> Frame:
    """Without `names`, numbers mean what they do in an array of floats: codes, and never labels."""

    def column(at: int) -> Column:
        if array.dtype.kind in "fiub":
            return array[:, at]
        coded = _objects(array[:, at].tolist())
        if names is not None or any(isinstance(value, str) for value in coded.values):
            return coded
        return np.take([cell(value, False) for value in coded.values], coded.codes)

    return Frame(names, (array.shape[0], array.shape[1]), column)


def cell(value: Any, as_label: bool) -> str | float:
    """A value as the native code reads it. Integer labels go as text, which loses no digits."""
    if isinstance(value, str):
        return value
    if value is None or type(value).__name__ == "NAType":
        return math.nan
    if as_label and isinstance(value, (int, np.integer, np.bool_)):
        return str(value)
    if isinstance(value, (int, float, np.number, np.bool_, decimal.Decimal)):
        return float(value)
    if as_label:
        return str(value)
    raise ValueError(f"{value!r} is neither a number nor a label")


def key_cells(column: Column) -> list[str]:
    """A column's cells as a file would spell them, so that keys agree with the command line's."""
    if not isinstance(column, Coded):
        return ["" if value != value else str(value) for value in column]
    texts = [*(str(value).removesuffix(" 00:00:00") for value in column.values), ""]
    return [texts[code] for code in column.codes]


def _objects(values: list[Any]) -> Coded:
    if odd := [value for value in values[:1] if isinstance(value, (dict, list, set))]:
        raise TypeError(
            f"a cell cannot be a {type(odd[0]).__name__}; pass a data frame or an array"
        )
    positions: dict[Any, int] = {}
    codes = [positions.setdefault(value, len(positions)) for value in values]
    return Coded(np.array(codes, np.intp), list(positions))


def _pandas(series: Any) -> Column:
    if series.dtype.name == "category":
        return Coded(series.cat.codes.to_numpy(), list(series.cat.categories), is_category=True)
    if series.dtype.kind == "f":
        return np.asarray(series.to_numpy(np.float64, na_value=np.nan))
    if series.dtype.kind in "iub" and not series.hasnans:
        return np.asarray(series.to_numpy())
    codes, values = series.factorize()
    return Coded(codes, list(values))


def _polars(series: Any) -> Column:
    import polars as pl

    if series.dtype.is_float() or (series.dtype.is_integer() and not series.has_nulls()):
        return np.asarray(series.to_numpy())
    if series.dtype == pl.Categorical:
        series = series.cast(pl.String)
    if series.dtype == pl.String:
        series = series.cast(pl.Enum(series.drop_nulls().unique()))
    if series.dtype != pl.Enum:
        return _objects(series.to_list())
    codes = series.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    return Coded(codes, series.dtype.categories.to_list())


def _arrow(array: Any) -> Column:
    import pyarrow as pa

    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    if pa.types.is_floating(array.type) or (
        pa.types.is_integer(array.type) and not array.null_count
    ):
        return np.asarray(array.to_numpy(zero_copy_only=False))
    coded = array.dictionary_encode()
    return Coded(
        coded.indices.cast(pa.int64()).fill_null(-1).to_numpy(), coded.dictionary.to_pylist()
    )
