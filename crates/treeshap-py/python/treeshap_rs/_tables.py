"""Users' rows, in a form that the native code reads. Nothing here says what a cell means."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _columns, _native
from ._columns import Coded, Column
from ._sources import Source, packages

FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


class Blocks(NamedTuple):
    """A frame's columns as pandas keeps them."""

    #: Each is columns by rows.
    arrays: list[Any]
    #: For each of the table's columns, its array and its place in that.
    array_of: list[int]
    place_of: list[int]


class Columns(NamedTuple):
    """A table whose columns are fetched only if they are needed."""

    header: _native.Header
    n_rows: int
    column: Callable[[int], Column]
    #: Where the native code can find columns of numbers by itself.
    blocks: Blocks | None = None
    #: Whether scikit-learn would see a null in it as None, which it tells from NaN.
    null_is_none: bool = True


Rows = NDArray[Any] | Columns | _native.Sparse | list[dict[Any, Any]]


class Reader:
    """Takes rows as one model's library does."""

    def __init__(self, source: Source, model: _native.Model) -> None:
        self._model = model
        self._rounds_integers = model.rounds_other_arrays
        self._rounds_objects = model.rounds_other_arrays and not source.widens_objects

    def rows(self, data: Any, names: list[str] | None = None) -> tuple[Rows, bool]:
        """The rows, and whether they were one without a row axis. `names` head a bare array."""
        if type(data) is np.ndarray:
            return self._array(data, names)
        if isinstance(data, Mapping):
            return _mapping(data), False
        kinds = packages(data)
        if "pandas" in kinds and hasattr(data, "iloc"):
            return (_pandas_row(data), True) if data.ndim == 1 else (_pandas(data), False)
        if "polars" in kinds and hasattr(data, "to_series"):
            return _polars(data), False
        if "pyarrow" in kinds and hasattr(data, "schema"):
            return _arrow(data), False
        if "xgboost" in kinds and hasattr(data, "get_data"):
            return self._dmatrix(data), False
        if "catboost" in kinds and hasattr(data, "get_features"):
            return self._pool(data), False
        if hasattr(data, "tocsr"):
            return _sparse(data.reshape(1, -1) if data.ndim == 1 else data), data.ndim == 1
        if isinstance(data, (list, tuple)) and data and isinstance(data[0], Mapping):
            return [row if type(row) is dict else dict(row) for row in data], False
        return self._array(as_array(data), names)

    def _array(self, array: NDArray[Any], names: list[str] | None) -> tuple[Rows, bool]:
        if array.dtype.names:
            fields = list(array.dtype.names)
            records = np.atleast_1d(array)
            return Columns(header(*fields), len(records), lambda at: records[fields[at]]), False
        if array.ndim == 0:
            kind = type(array.item()).__name__
            raise TypeError(f"cannot read rows from a {kind}; pass an array, a frame or a dict")
        if array.ndim > 2:
            raise ValueError(f"expected one row or a table of rows, not the shape {array.shape}")
        is_row = array.ndim == 1
        table = array[None] if is_row else array
        if names is not None:
            return Columns(header(*names), len(table), lambda at: table[:, at]), is_row
        if table.dtype in FLOATS and table.flags.aligned:
            return table, is_row
        if table.dtype.kind in "fiub":
            is_rounded = self._rounds_integers and table.dtype.kind != "f"
            return table.astype(np.float32 if is_rounded else np.float64), is_row
        if self._rounds_objects and all(isinstance(cell, NUMBERS) for cell in table.flat):
            return table.astype(np.float32), is_row
        absent = _native.Header.absent(table.shape[1])
        return Columns(absent, len(table), lambda at: table[:, at]), is_row

    def _pool(self, pool: Any) -> Rows:
        if pool.get_cat_feature_indices():
            raise ValueError("a Pool does not give its categories back; pass the frame")
        names = pool.get_feature_names()
        return self._array(pool.get_features(), names if any(names) else None)[0]

    def _dmatrix(self, matrix: Any) -> Rows:
        if "Quantile" in type(matrix).__name__:
            kind = type(matrix).__name__
            raise ValueError(f"a {kind} holds only the rows' bins; pass the rows themselves")
        entries = matrix.get_data()
        names = matrix.feature_names
        labels = _dmatrix_labels(matrix)
        if labels is None:
            # XGBoost takes such numbers as codes, as in an array.
            chosen = self._model.feature_columns(header(*names)) if names else slice(None)
            return _sparse(entries[:, chosen], is_absent_missing=True)
        by_column = entries.tocsc()

        def column(at: int) -> Column:
            held = slice(*by_column.indptr[at : at + 2])
            values = np.full(entries.shape[0], np.nan if labels[at] is None else -1)
            values[by_column.indices[held]] = by_column.data[held]
            if labels[at] is None:
                return values
            cells = _native.Cells(labels[at].to_pylist())
            return Coded(values.astype(np.int64), cells, _columns.CATEGORY_WITH_CODES, True)

        return Columns(header(*(names or range(len(labels)))), entries.shape[0], column)


NUMBERS = (int, float, np.number, np.bool_, type(None))


def as_array(data: Any) -> NDArray[Any]:
    if isinstance(data, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(data), np.nan, np.ma.getdata(data))
    array = np.asarray(data)
    # A list that mixes numbers with text would otherwise become all text.
    return np.array(data, dtype=object) if array.dtype.kind in "US" else array


@functools.lru_cache(maxsize=32, typed=True)
def header(*titles: Any) -> _native.Header:
    """XGBoost joins the levels of a name with spaces, and CatBoost spells them as a tuple."""
    spelt = [str(title) for title in titles]
    joined = [" ".join(map(str, it)) if isinstance(it, tuple) else str(it) for it in titles]
    is_numbered = set(titles) == set(range(len(titles)))
    return _native.Header(joined, [] if spelt == joined else spelt, is_numbered)


def _mapping(data: Mapping[Any, Any]) -> Rows:
    """One record, or else a column for each key."""
    for value in data.values():
        if not isinstance(value, (list, np.ndarray)) and not hasattr(value, "iloc"):
            return [data if type(data) is dict else dict(data)]
    columns = list(data.values())
    indexes = [index for column in columns if (index := index_of(column)) is not None]
    for index in indexes[1:]:
        check_order("columns", indexes[0], index)
    n_rows = len(columns[0]) if columns else 0
    return Columns(header(*data), n_rows, lambda at: column_of(columns[at]))


def column_of(values: Any) -> Column:
    """A list, an array or a series."""
    if hasattr(values, "iloc") and values.ndim == 1:
        is_numpy = isinstance(values.dtype, np.dtype)
        return _columns.of_pandas(values.to_numpy() if is_numpy else values.array)
    return list(values) if isinstance(values, list) else as_array(values).ravel()


def _pandas(frame: Any) -> Columns:
    try:
        # Taking a column in the public way costs more than explaining a row does.
        names = header(*_columns.listed(frame.columns._values))
        manager = frame._mgr
        arrays = [block.values for block in manager.blocks]
        array_of = manager.blknos.tolist()
        place_of = manager.blklocs.tolist()
    except AttributeError:
        names = header(*frame.columns.tolist())
        return Columns(names, len(frame), lambda at: column_of(frame.iloc[:, at]))

    def column(at: int) -> Column:
        array = arrays[array_of[at]]
        return _columns.of_pandas(array[place_of[at]] if array.ndim == 2 else array)

    return Columns(names, len(frame), column, Blocks(arrays, array_of, place_of))


def _pandas_row(series: Any) -> Columns:
    values = series.tolist()
    return Columns(header(*series.index.tolist()), 1, lambda at: [values[at]])


def _polars(frame: Any) -> Columns:
    names = header(*frame.columns)
    return Columns(names, frame.height, lambda at: _columns.of_polars(frame.to_series(at)))


def _arrow(table: Any) -> Columns:
    names = header(*table.schema.names)

    def column(at: int) -> Column:
        return _columns.of_arrow(table.column(at))

    return Columns(names, table.num_rows, column, null_is_none=False)


def _sparse(matrix: Any, is_absent_missing: bool = False) -> _native.Sparse:
    rows = matrix.tocsr()
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    held = slice(rows.nnz)
    return _native.Sparse(
        rows.shape[1],
        rows.indptr.astype(np.uintp),
        rows.indices[held].astype(np.uint32),
        rows.data[held].astype(np.float64),
        is_absent_missing,
    )


def _dmatrix_labels(matrix: Any) -> Sequence[Any] | None:
    """Each column's labels or None, if it was made from a frame with categories."""
    if "c" not in (matrix.feature_types or ()):
        return None
    if not hasattr(matrix, "get_categories"):
        return None
    categories = matrix.get_categories(export_to_arrow=True)
    return None if categories.empty() else [labels for _, labels in categories.to_arrow()]


def offsets_of(data: Any, offset: Any, n_rows: int) -> NDArray[np.float64] | None:
    """Rows by outputs: the offsets that were given, or those inside a `DMatrix` or a `Pool`."""
    getters = (name for name in ("get_base_margin", "get_baseline") if hasattr(type(data), name))
    if (getter := next(getters, None)) and np.size(own := getattr(data, getter)()):
        if offset is not None:
            raise ValueError(f"this {type(data).__name__} has offsets already; leave out offset=")
        return np.array(own, np.float64).reshape(n_rows, -1)
    if offset is None:
        return None
    try:
        offsets = np.array(offset, np.float64)
    except (TypeError, ValueError):
        raise ValueError("offset must hold a number for each row and output") from None
    if offsets.ndim > 2:
        raise ValueError(f"offset must be rows by outputs, not of the shape {offsets.shape}")
    if offsets.ndim == 0:
        return np.full((n_rows, 1), offsets)
    is_flat = offsets.ndim == 1
    return offsets.reshape((1, -1) if n_rows == 1 else (-1, 1)) if is_flat else offsets


def index_of(data: Any) -> Any:
    """The pandas index of a frame or a column, or None."""
    return data.index if hasattr(data, "iloc") else None


def check_order(what: str, ours: Any, theirs: Any) -> None:
    """Refuses `what` if its index, `theirs`, is the rows' own in another order."""
    if ours is None or theirs is None or len(ours) != len(theirs) or ours.equals(theirs):
        return
    _native.check_order(what, _native.Cells(ours.tolist()), _native.Cells(theirs.tolist()))
