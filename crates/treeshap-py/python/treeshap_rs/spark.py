"""Explains an Apache Spark frame, in a classic session or under Spark Connect.

It needs pyarrow and pyspark 3.3 or later; a vector column needs 3.5.
"""

from __future__ import annotations

import pickle
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ._base import Explainer
from ._tables import header

__all__ = ["explain"]

ADDED = ("base_value", "shap_values")
#: In a worker, the latest explainer by its token, so that it is compiled once for all its tasks.
_loaded: dict[str, Explainer] = {}


def explain(explainer: Explainer, frame: Any, features: str | Sequence[str] | None = None) -> Any:
    """`frame` with the columns `base_value` and `shap_values`, an array in feature order.

    With several outputs, `base_value` is an array and so is each feature's entry. A model with
    feature names finds its own columns. One without takes `features`, or else all columns, in order.
    `features` may also name one vector or array column, which holds them all by position.
    """
    from pyspark.sql import types

    if explainer._engine.is_paired or explainer._legend.is_loss:
        raise ValueError("paired references and losses cannot be explained on Spark")
    titles = list(frame.columns)
    if taken := set(ADDED) & {title.lower() for title in titles}:
        raise ValueError(f"the frame already has the column {taken.pop()!r}; rename it")
    # Spark reads a dot in a name as a path, so the work is done under plain names.
    plain = frame.toDF(*(f"c{at}" for at in range(len(titles))))
    fields = list(plain.schema.fields)
    chosen = _chosen(explainer, titles, features)
    vector = _vector(plain, chosen[0]) if len(chosen) == 1 else None
    if vector is None:
        # A missing column fails here, and not later in every task.
        needed = explainer._engine.columns_in(header(*(titles[at] for at in chosen)))
        columns = {chosen[at]: titles[chosen[at]] for at in sorted(needed)}
    else:
        plain = plain.withColumn("vector", vector)
        columns = {}

    number = types.DoubleType()
    total = types.ArrayType(number) if explainer._legend.n_outputs > 1 else number
    fields += map(types.StructField, ADDED, (total, types.ArrayType(total)))
    task = _Task(uuid.uuid4().hex, pickle.dumps(explainer), columns, [it.name for it in fields])
    explained = plain.mapInArrow(lambda batches: task.run(batches), types.StructType(fields))
    return explained.toDF(*titles, *ADDED)


def _chosen(
    explainer: Explainer, titles: list[str], features: str | Sequence[str] | None
) -> list[int]:
    """The columns that may be features or keys. As in Spark, letter case does not matter."""
    if features is None:
        return list(range(len(titles)))

    def find(name: str) -> int:
        exact = [at for at, title in enumerate(titles) if title == name]
        found = exact or [at for at, title in enumerate(titles) if title.lower() == name.lower()]
        if len(found) != 1:
            raise ValueError(f"the frame has {'more than one' if found else 'no'} column {name!r}")
        return found[0]

    chosen = [find(name) for name in ([features] if isinstance(features, str) else features)]
    keys = [find(name) for name in explainer._engine.match_columns]
    return chosen + [key for key in keys if key not in chosen]


def _vector(frame: Any, at: int) -> Any:
    """A column as an array of all the features, or None if it holds only one."""
    column = frame[frame.columns[at]]
    kind = type(frame.schema.fields[at].dataType).__name__
    if kind == "VectorUDT":
        from pyspark.ml.functions import vector_to_array

        return vector_to_array(column)
    return column.cast("array<double>") if kind == "ArrayType" else None


class _Task:
    """What a worker does with each batch. Without `columns`, the last one holds the features."""

    def __init__(self, token: str, stored: bytes, columns: dict[int, str], names: list[str]):
        self._token = token
        self._stored = stored
        self._columns = columns
        self._names = names

    def run(self, batches: Iterator[Any]) -> Iterator[Any]:
        import pyarrow as pa

        explainer = self._explainer()
        for batch in batches:
            if not batch.num_rows:
                continue
            if self._columns:
                arrays = [batch.column(at) for at in self._columns]
                rows = pa.RecordBatch.from_arrays(arrays, list(self._columns.values()))
            else:
                rows = _matrix(batch.columns[-1])
            result = explainer.explain(rows)
            kept = batch.columns[: len(self._names) - len(ADDED)]
            added = [_nested(result.base_values), _nested(result.values)]
            yield pa.RecordBatch.from_arrays([*kept, *added], self._names)

    def _explainer(self) -> Explainer:
        from pyspark import TaskContext

        if self._token not in _loaded:
            _loaded.clear()
            _loaded[self._token] = pickle.loads(self._stored)
        explainer = _loaded[self._token]
        task = TaskContext.get()
        explainer.n_jobs = task.cpus() if task and hasattr(task, "cpus") else 1
        return explainer


def _matrix(lists: Any) -> Any:
    """An Arrow array of lists as rows of numbers."""
    lengths = set(lists.value_lengths().unique().to_pylist())
    if len(lengths) > 1 or None in lengths:
        raise ValueError("every row's vector of features must be present, and of the same length")
    return lists.flatten().to_numpy(zero_copy_only=False).reshape(len(lists), -1)


def _nested(values: Any) -> Any:
    """An Arrow array with a level of lists for each axis after the first."""
    import pyarrow as pa

    array = pa.array(values.ravel())
    for length in reversed(values.shape[1:]):
        starts = np.arange(0, len(array) + 1, length, dtype=np.int32)
        array = pa.ListArray.from_arrays(starts, array)
    return array
