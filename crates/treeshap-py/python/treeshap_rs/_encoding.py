"""Turns users' tables into the arrays that the native code reads, in the model's feature order."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._columns import Coded, Column, Frame, cell, frame_of, frame_of_array, key_cells
from ._sources import Source, packages

#: A sparse matrix is made dense this many numbers at a time.
CHUNK_NUMBERS = 1 << 22
FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


class Table(NamedTuple):
    """Rows for the model: a float array, or a CSR matrix."""

    values: Any
    #: The input's own names for the features, if it has any.
    names: list[str] | None = None
    #: The columns that held labels, for showing them again.
    labels: dict[int, Coded] | None = None
    #: Whether the input was one row without a row axis.
    is_row: bool = False
    #: Whether the input's columns do not start with the features, in order.
    is_rearranged: bool = False
    absent: float = 0.0
    #: The key of each row, if the background is matched.
    keys: list[str] | None = None
    #: The category columns, if it took this table to settle which LightGBM's label lists are for.
    label_columns: list[str] | None = None

    def chunks(self) -> Iterator[slice]:
        """Runs of rows that are small enough to be dense. There is always at least one."""
        n_rows, width = self.values.shape
        step = n_rows if isinstance(self.values, np.ndarray) else CHUNK_NUMBERS // max(width, 1)
        return (slice(at, at + max(step, 1)) for at in range(0, max(n_rows, 1), max(step, 1)))

    def dense(self, rows: slice = slice(None)) -> NDArray[Any]:
        if isinstance(self.values, np.ndarray):
            return self.values[rows]
        entries = self.values[rows].tocoo()
        entries.sum_duplicates()
        dense = np.full(entries.shape, self.absent)
        dense[entries.row, entries.col] = entries.data
        return dense


class Encoder:
    """Reads tables as one model's library would."""

    def __init__(self, source: Source, model: _native.Model) -> None:
        self._source, self._model = source, model
        self._categories = model.categories
        self._latest_match: tuple[list[str] | None, list[int]] = (None, [])
        self._placed: dict[tuple[int, ...], _native.Model] = {}

    def encode(self, data: Any, names: list[str] | None = None, match: Sequence[str] = ()) -> Table:
        """`names` are the columns of `data` if it is a bare array, and `match` its key columns."""
        if match:
            return self._keyed(data, match)
        if type(data) is not np.ndarray:
            if (frame := frame_of(data)) is not None:
                return self._frame(frame)._replace(is_row=getattr(data, "ndim", 2) == 1)
            if packages(data) & {"xgboost", "catboost"}:
                return self._container(data)
            if hasattr(data, "tocsr"):
                return self._sparse(data)
            kind, data = type(data).__name__, _array(data)
            if data.ndim == 0:
                raise TypeError(
                    f"cannot read rows from a {kind}; pass an array, a frame or a sparse matrix"
                )
        if data.ndim not in (1, 2):
            raise ValueError(f"expected one row or a table of rows, not the shape {data.shape}")
        is_row, data = data.ndim == 1, data[None] if data.ndim == 1 else data
        if names is not None or data.dtype.kind not in "fiub":
            return self._frame(frame_of_array(data, names), takes_codes=names is None)._replace(
                is_row=is_row
            )
        if data.dtype not in FLOATS or not data.flags.aligned:
            # LightGBM passes an array of any other type through f32.
            rounds = self._model.library == "LightGBM" and data.dtype.kind != "f"
            data = data.astype(np.float32 if rounds else np.float64)
        return Table(data, is_row=is_row)

    def labels(self, table: Table) -> dict[int, dict[float, str]]:
        """For each categorical feature, the label of each value that it has in `table`."""
        found = {}
        for feature in self._categories.keys() | (table.labels or {}).keys():
            column = np.concatenate([table.dense(rows)[:, feature] for rows in table.chunks()])
            values, first = np.unique(column[~np.isnan(column)], return_index=True)
            texts = self._model.labels(feature, values.tolist())
            if coded := (table.labels or {}).get(feature):
                # The labels that a hashed model does not test share one negative value.
                written = coded.codes[~np.isnan(column)][first]
                texts = [
                    text or (str(coded.values[at]) if value >= 0 else "another label")
                    for text, at, value in zip(texts, written, values, strict=True)
                ]
            found[feature] = {
                value: f"{value:.15g}" if text is None else text
                for value, text in zip(values.tolist(), texts, strict=True)
            }
        return found

    def _keyed(self, data: Any, match: Sequence[str]) -> Table:
        frame = frame_of(data)
        if frame is None or not (names := frame.names) or set(match) - set(names):
            raise ValueError(f"matching needs a frame with the columns {list(match)}")
        cells = [key_cells(frame.column(names.index(name))) for name in match]
        if not self._model.feature_names and len(names) > self._model.n_features:
            frame = frame.without(match)
        keys = _native.match_keys(list(zip(*cells, strict=True)))
        return self._frame(frame)._replace(keys=keys, is_row=getattr(data, "ndim", 2) == 1)

    def _sparse(self, matrix: Any) -> Table:
        rows = matrix.reshape(1, -1) if matrix.ndim == 1 else matrix
        absent = math.nan if self._model.absent_is_missing else 0.0
        return Table(rows.tocsr(), is_row=matrix.ndim == 1, absent=absent)

    def _container(self, data: Any) -> Table:
        """XGBoost's DMatrix or CatBoost's Pool."""
        if not hasattr(data, "get_data"):
            if data.get_cat_feature_indices() or np.size(data.get_baseline()):
                raise ValueError(
                    "a Pool with categories or a baseline cannot be read; pass the frame"
                )
            names = data.get_feature_names()
            return self.encode(data.get_features(), names if any(names) else None)
        if "labels" in self._categories.values() or data.get_base_margin().size:
            raise ValueError(
                "a DMatrix with categories or a base margin cannot be read; pass the frame"
            )
        if "Quantile" in type(data).__name__:
            raise ValueError(
                f"a {type(data).__name__} holds only the rows' bins; pass the rows themselves"
            )
        columns = (
            self._model.match_columns(data.feature_names) if data.feature_names else slice(None)
        )
        return Table(data.get_data()[:, columns], absent=math.nan)

    def _match(self, frame: Frame) -> tuple[list[str] | None, list[int]]:
        """The frame's names, if they mean anything, and the column of each feature."""
        names, positions = frame.names, list(range(frame.shape[1]))
        if names and frame.is_numbered and set(names) != set(self._model.feature_names or ()):
            if names != [str(at) for at in positions]:
                raise ValueError(
                    f"the columns are numbered out of order, as {names[:8]}, and the model has no such names; sort or rename them"
                )
            names = None
        if names is None:
            return None, positions
        latest = self._latest_match
        if latest[0] != names:
            latest = self._latest_match = names, self._model.match_columns(names)
        return latest

    def _frame(self, frame: Frame, takes_codes: bool = False) -> Table:
        names, chosen = self._match(frame)
        numeric = frame.numeric or [False] * frame.shape[1]
        columns = {
            feature: frame.column(at)
            for feature, at in enumerate(chosen)
            if not numeric[at] or self._categories.get(feature) == "labels"
        }
        is_coded = takes_codes and not any(isinstance(it, Coded) for it in columns.values())
        model, label_columns = (
            (self._model, None) if is_coded else self._with_labels_placed(columns)
        )
        kinds, labels = self._categories if model is self._model else model.categories, {}
        if frame.block and not columns:
            values = frame.block(chosen)
        else:
            values = np.empty((frame.shape[0], len(chosen)), order="F")
            if frame.block and (plain := [at for at in range(len(chosen)) if at not in columns]):
                values[:, plain] = frame.block([chosen[feature] for feature in plain])
        for feature, column in columns.items():
            name = f"column {names[chosen[feature]] if names else chosen[feature]!r}"
            if kinds.get(feature) == "labels" and not (takes_codes or isinstance(column, Coded)):
                distinct, codes = np.unique(column, return_inverse=True)
                column = Coded(codes, distinct.tolist())
            if not isinstance(column, Coded):
                values[:, feature] = column
                continue
            try:
                values[:, feature] = _encode_column(
                    model, feature, kinds.get(feature), column, name
                )
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
            if feature in kinds:
                labels[feature] = column
        own_names = None if names is None else [names[at] for at in chosen]
        is_rearranged = chosen != list(range(len(chosen)))
        return Table(
            values, own_names, labels, is_rearranged=is_rearranged, label_columns=label_columns
        )

    def _with_labels_placed(
        self, columns: dict[int, Column]
    ) -> tuple[_native.Model, list[str] | None]:
        """LightGBM gives its label lists, in order, to the frame's own category columns."""
        is_settled = self._model.fingerprint and not self._model.unplaced_labels
        if self._model.library != "LightGBM" or is_settled:
            return self._model, None
        coded = {at: column for at, column in columns.items() if isinstance(column, Coded)}
        typed = tuple(
            at
            for at, c in coded.items()
            if c.is_category or any(isinstance(x, str) for x in c.values[:1])
        )
        placed = tuple(at for at, kind in self._categories.items() if kind == "labels")
        n_lists, names = len(placed) + self._model.unplaced_labels, [f"f{at}" for at in typed]
        if len(typed) == n_lists and typed != placed:
            if typed not in self._placed:
                self._placed[typed] = self._source._replace(label_columns=names).load(1)
            return self._placed[typed], names
        if self._model.unplaced_labels:
            raise ValueError(
                f"the model was trained with {n_lists} category columns and does not say which, but"
                f" this frame has {len(typed)}; give it the types that it had in training"
            )
        return self._model, None


def _array(data: Any) -> NDArray[Any]:
    if isinstance(data, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(data), np.nan, np.ma.getdata(data))
    array = np.asarray(data)
    # A list that mixes numbers with text would otherwise become all text.
    return np.array(data, dtype=object) if array.dtype.kind == "U" else array


def _encode_column(
    model: _native.Model, feature: int, kind: str | None, column: Coded, name: str
) -> NDArray[Any]:
    if kind == "codes" and column.is_category:
        if model.library != "XGBoost":
            raise ValueError(
                "the model knows these categories only by code; pass the codes as integers"
            )
        warnings.warn(
            f"{name}: the model stores no labels, so this column's own codes are used, as in"
            " XGBoost; its categories must be in the order that they had in training",
            stacklevel=2,
        )
        return np.where(column.codes < 0, np.nan, column.codes)
    # A category that no row uses may be unknown to the model without harm. The last is missing.
    counts = np.roll(
        np.bincount(column.codes.astype(np.intp) + 1, minlength=len(column.values) + 1), -1
    )
    used, values = np.flatnonzero(counts), [*column.values, None]
    if model.library == "CatBoost":
        # To CatBoost the truth values are the labels 1 and 0.
        values = [int(value) if isinstance(value, (bool, np.bool_)) else value for value in values]
    encoded = model.encode(feature, [cell(values[at], kind == "labels") for at in used])
    numbers = np.full(len(values), np.nan)
    numbers[used] = [number for number, _ in encoded]
    unseen = [
        f"{values[at]!r} in {counts[at]}" for at, (_, new) in zip(used, encoded, strict=True) if new
    ]
    if unseen:
        listed = ", ".join(unseen[:5]) + (" and more" if len(unseen) > 5 else "")
        warnings.warn(f"{name} has labels that training never saw: {listed} row(s)", stacklevel=2)
    return np.asarray(numbers[column.codes])
