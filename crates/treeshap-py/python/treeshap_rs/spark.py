"""Explains an Apache Spark frame. It needs pyspark 3.3 or later, and pyarrow."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ._base import Explainer

__all__ = ["explain"]


def explain(explainer: Explainer, frame: Any, features: Sequence[str] | None = None) -> Any:
    """`frame` with the columns `base_value` and `shap_values`, an array in feature order.

    With several outputs, `base_value` is an array and so is each feature's entry. A model with
    feature names finds its own columns. One without takes `features`, or else all columns, in order.
    """
    from pyspark.sql import types

    if explainer._choices.paired or explainer._engine().scale == "loss":
        raise ValueError("paired references and losses cannot be explained on Spark")
    if taken := {"base_value", "shap_values"} & {name.lower() for name in frame.columns}:
        raise ValueError(f"the frame already has the column {taken.pop()!r}; rename it")
    columns = list(frame.columns if features is None else features)
    if absent := [name for name in columns if name not in frame.columns]:
        raise ValueError(f"the frame has no column {absent[0]!r}")
    # A missing column fails here, and not later in every task.
    keys, others = explainer._match, [name for name in columns if name not in explainer._match]
    if explainer._model.feature_names or len(others) < explainer._model.n_features:
        others = columns
    columns = list(
        dict.fromkeys([others[at] for at in explainer._model.match_columns(others)] + keys)
    )

    several = explainer._engine().n_outputs > 1
    number = types.ArrayType(types.DoubleType()) if several else types.DoubleType()
    added = [
        types.StructField("base_value", number),
        types.StructField("shap_values", types.ArrayType(number)),
    ]
    shared = frame.sparkSession.sparkContext.broadcast(explainer)

    def explain_batches(batches: Iterator[Any]) -> Iterator[Any]:
        import pyarrow as pa
        from pyspark import TaskContext

        local, task = shared.value, TaskContext.get()
        local.n_jobs = task.cpus() if task else 1
        for batch in batches:
            result = local.explain(batch.select(columns))
            arrays = [*batch.columns, _nested(result.base_values), _nested(result.values)]
            yield pa.RecordBatch.from_arrays(
                arrays, [*batch.schema.names, "base_value", "shap_values"]
            )

    return frame.mapInArrow(explain_batches, types.StructType([*frame.schema.fields, *added]))


def _nested(values: Any) -> Any:
    """An Arrow array with a level of lists for each axis after the first."""
    import pyarrow as pa

    array = pa.array(values.ravel())
    for length in reversed(values.shape[1:]):
        array = pa.ListArray.from_arrays(
            np.arange(0, len(array) + 1, length, dtype=np.int32), array
        )
    return array
