"""One column of pandas, polars or Arrow, in a form that the native code reads."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._native import Cells

#: What a list of distinct values means: it only saves space, the column has a category type, or
#: the positions in it are also that type's own codes.
INCIDENTAL, CATEGORY, CATEGORY_WITH_CODES = range(3)
#: Up to this many rows are quicker to list than to factorize.
FEW_ROWS = 64
MOST_KEPT_CATEGORIES = 1024


class Coded(NamedTuple):
    """A column as positions among its distinct values."""

    codes: NDArray[np.int64] | list[int]
    values: Cells
    meaning: int
    #: Whether the code -1 is NaN, and not None. scikit-learn tells them apart.
    is_absent_nan: bool


Column = NDArray[Any] | list[Any] | Coded

# A service sends the same category types with every request. Keeping each holds its id.
_categories: dict[int, tuple[Any, Cells]] = {}


def _category_cells(index: Any) -> Cells:
    kept = _categories.get(id(index))
    if kept is None:
        if len(_categories) >= MOST_KEPT_CATEGORIES:
            _categories.clear()
        kept = _categories[id(index)] = index, Cells(index.tolist())
    return kept[1]


def of_pandas(array: Any) -> Column:
    """From a numpy array, or one of pandas' own."""
    if isinstance(array, np.ndarray):
        return array
    dtype = array.dtype
    if dtype.name == "category":
        # The public `codes` makes a read-only view, which takes ten times as long.
        codes = array._codes
        codes = codes.tolist() if len(codes) <= FEW_ROWS else codes.astype(np.int64)
        return Coded(codes, _category_cells(dtype.categories), CATEGORY_WITH_CODES, True)
    if dtype.kind != "f" and len(array) <= FEW_ROWS:
        return listed(array)
    if dtype.kind == "f":
        return np.asarray(array.to_numpy(dtype=f"f{_float_size(dtype)}", na_value=np.nan))
    if dtype.kind in "iub" and not np.any(array.isna()):
        return np.asarray(array.to_numpy(dtype=getattr(dtype, "numpy_dtype", None)))
    codes, values = array.factorize()
    return Coded(codes.astype(np.int64), Cells(values), INCIDENTAL, True)


def listed(array: Any) -> list[Any]:
    """The values of a short array, numpy's or pandas'."""
    arrow = getattr(array, "_pa_array", None)
    # pandas takes several times as long to list text that it keeps in Arrow.
    values: list[Any] = array.tolist() if arrow is None or arrow.null_count else arrow.to_pylist()
    return values


def _float_size(dtype: Any) -> int:
    return int(getattr(dtype, "itemsize", 8))


def of_polars(series: Any) -> Column:
    import polars as pl

    dtype = series.dtype
    is_whole = dtype.is_integer() or dtype == pl.Boolean
    if dtype.is_float() or (is_whole and not series.has_nulls() and str(dtype)[-3:] != "128"):
        return np.asarray(series.to_numpy())
    if dtype == pl.Enum:
        return _of_enum(series, CATEGORY_WITH_CODES)
    if dtype == pl.Categorical and len(series) <= FEW_ROWS:
        return Coded(list(range(len(series))), Cells(series.to_list()), CATEGORY, False)
    if dtype == pl.Categorical or (dtype == pl.String and len(series) > FEW_ROWS):
        texts = series.cast(pl.String)
        listed = texts.cast(pl.Enum(texts.drop_nulls().unique()))
        return _of_enum(listed, CATEGORY if dtype == pl.Categorical else INCIDENTAL)
    return list(series.to_list())


def _of_enum(series: Any, meaning: int) -> Coded:
    codes = series.to_physical().cast(int).fill_null(-1).to_numpy()
    return Coded(codes, Cells(series.dtype.categories.to_list()), meaning, False)


def of_arrow(array: Any) -> Column:
    import pyarrow as pa

    types = pa.types
    kind = array.type
    is_whole = types.is_integer(kind) or types.is_boolean(kind)
    if types.is_floating(kind) or (is_whole and not array.null_count):
        return np.asarray(array)
    is_text = types.is_string(kind) or types.is_large_string(kind)
    if not (types.is_dictionary(kind) or is_text or is_whole):
        return list(array.to_pylist())
    coded = array.dictionary_encode()
    coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
    codes = coded.indices.cast(pa.int64()).fill_null(-1).to_numpy()
    meaning = CATEGORY if types.is_dictionary(kind) else INCIDENTAL
    return Coded(codes, Cells(coded.dictionary.to_pylist()), meaning, False)
