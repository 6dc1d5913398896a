"""Turns whatever holds a model into the bytes of a model file, and what that file leaves out."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from . import _native, sklearn_export
from ._other_libraries import Adapter, adapter_of
from .sklearn_export import Form, Sensitivity

ALL_ROUNDS = -1
#: The boosters' wrappers are scikit-learn estimators too, so they come first.
LIBRARIES = ("xgboost", "lightgbm", "catboost", "sklearn")


class Source(NamedTuple):
    """A model as its own object predicts it."""

    data: bytes
    rounds: int | None = None
    missing: float | None = None
    classes: list[str] | None = None
    label_columns: list[str | int] | None = None
    #: The file that it came from, which nothing may replace.
    path: str | None = None
    #: Whether an array of objects becomes float64 before the library sees it.
    widens_objects: bool = False
    what_matters: Sensitivity = Sensitivity()
    #: The form of rows that it was described for, as far as that matters.
    form: Form = Form()
    #: What its trees leave out of the object's predictions.
    notice: str | None = None

    def form_of(self, rows: Any) -> Form:
        """What matters to it of the form of some rows. Those without types have its own."""
        if not hasattr(rows, "shape") or "pyarrow" in packages(rows):
            return self.form
        matters = self.what_matters
        if matters.narrow_floats and _may_be_narrow(rows, matters):
            return Form.of(rows).as_far_as(matters)
        return Form((), matters.sparsity and hasattr(rows, "tocsr"))


def _may_be_narrow(rows: Any, matters: Sensitivity) -> bool:
    """Listing the columns' types takes longer than explaining a row does."""
    blocks = (
        [rows] if hasattr(rows, "dtype") else getattr(getattr(rows, "_mgr", None), "blocks", None)
    )
    if blocks is None:
        return True
    kinds = "fiub" if matters.narrow_integers else "f"
    dtypes = (block.dtype for block in blocks)
    return any(
        getattr(it, "kind", "f") in kinds and getattr(it, "itemsize", 0) < 8 for it in dtypes
    )


def packages(value: Any) -> frozenset[str]:
    """The packages that define a value's classes, which tells its kind without importing any."""
    kind: Any = type(value)
    return _packages(kind)


@functools.lru_cache(maxsize=64)
def _packages(kind: type) -> frozenset[str]:
    return frozenset(cls.__module__.partition(".")[0] for cls in kind.__mro__)


def is_cross_validated(model: Any) -> bool:
    """LightGBM's CVBooster claims to have every attribute, so only its class can tell."""
    return any(cls.__name__ == "CVBooster" for cls in type(model).__mro__)


def source_of(model: Any, form: Form | None = None) -> Source:
    """`form` is that of the rows which a pipeline is given."""
    if isinstance(model, (str, os.PathLike)):
        return Source(_native.read(model), path=os.path.abspath(model))
    if isinstance(model, Mapping):
        return Source(json.dumps(dict(model), default=_plain).encode())
    if adapter := adapter_of(model):
        return _adapted(adapter)
    if sklearn_export.booster_library(model) and not is_cross_validated(model):
        return _booster(model)
    if sklearn_export.is_tree_model(model):
        return Source(sklearn_export.to_json(model), classes=_classes(model))
    if packages(model) & set(LIBRARIES):
        return _wrapper(model, form or Form())
    raise TypeError(
        f"cannot explain a {type(model).__name__}: pass a fitted XGBoost, LightGBM, CatBoost or"
        " scikit-learn model or pipeline, a tree model of Spark ML, NGBoost, GPBoost, PyOD or"
        " econml.grf, shap's tree dictionary, or the path of a model file"
    )


def _classes(model: Any) -> list[str] | None:
    classes = getattr(model, "classes_", None)
    return [str(label) for label in classes] or None if isinstance(classes, np.ndarray) else None


def _plain(value: Any) -> Any:
    if isinstance(value, (np.ndarray, np.generic)):
        return value.tolist()
    if isinstance(value, (type, np.dtype)):
        return np.dtype(value).name
    raise TypeError(f"a tree dictionary cannot hold a {type(value).__name__}")


def _booster(model: Any) -> Source:
    data, rounds, missing = sklearn_export.booster_file(model, is_binary=True)
    library = sklearn_export.booster_library(model)
    if library == "catboost":
        return Source(data, classes=_classes(model))
    is_wrapper = library == "lightgbm" and not hasattr(model, "model_to_string")
    classes = _classes(model) if library == "lightgbm" else None
    return Source(data, rounds or ALL_ROUNDS, missing, classes, widens_objects=is_wrapper)


def _adapted(adapter: Adapter) -> Source:
    adapter.check_unchanged()
    data, rounds, missing = adapter.file()
    classes = _classes(adapter.fitted) if adapter.package == "gpboost" else None
    return Source(data, rounds or ALL_ROUNDS, missing, classes, notice=adapter.notice())


def _wrapper(model: Any, form: Form) -> Source:
    description = sklearn_export.Description(model, form)
    matters = description.what_matters()
    relevant = form.as_far_as(matters)
    if relevant != form:
        # Types that change nothing must not change a fingerprint either.
        return _wrapper(model, relevant)
    return Source(description.to_json(), widens_objects=True, what_matters=matters, form=form)
