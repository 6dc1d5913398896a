"""Turns whatever holds a model into the bytes of a model file, and what that file leaves out."""

from __future__ import annotations

import functools
import json
import math
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from . import _native, sklearn_export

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


def packages(value: Any) -> frozenset[str]:
    """The packages that define a value's classes, which tells its kind without importing any."""
    kind: Any = type(value)
    return _packages(kind)


@functools.lru_cache(maxsize=64)
def _packages(kind: type) -> frozenset[str]:
    return frozenset(cls.__module__.partition(".")[0] for cls in kind.__mro__)


def source_of(model: Any) -> Source:
    if isinstance(model, (str, os.PathLike)):
        return Source(_native.read(model), path=os.path.abspath(model))
    if isinstance(model, Mapping):
        return Source(json.dumps(dict(model), default=_plain).encode())
    for library, read in zip(LIBRARIES, (_xgboost, _lightgbm, _catboost, _sklearn), strict=True):
        if library in packages(model):
            return read(model)
    raise TypeError(
        f"cannot explain a {type(model).__name__}: pass a fitted XGBoost, LightGBM, CatBoost or"
        " scikit-learn tree model, shap's tree dictionary, or the path of a model file"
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


def _xgboost(model: Any) -> Source:
    if not hasattr(model, "get_booster"):
        return Source(bytes(model.save_raw("ubj")), ALL_ROUNDS, math.nan)
    booster = model.get_booster()
    best = booster.attr("best_iteration")
    missing = math.nan if model.missing is None else float(model.missing)
    rounds = ALL_ROUNDS if best is None else int(best) + 1
    return Source(bytes(booster.save_raw("ubj")), rounds, missing)


def _lightgbm(model: Any) -> Source:
    if any(cls.__name__ == "CVBooster" for cls in type(model).__mro__):
        raise ValueError("a CVBooster is a model for each fold; pass one of its .boosters")
    is_wrapper = not hasattr(model, "model_to_string")
    if is_wrapper and hasattr(model, "classes_") and model.get_params().get("pred_early_stop"):
        raise ValueError(
            "with pred_early_stop, predict uses other trees for each row, which cannot be"
            " explained exactly; turn it off with set_params"
        )
    booster = model.booster_ if is_wrapper else model
    rounds = booster.best_iteration if booster.best_iteration > 0 else ALL_ROUNDS
    text = booster.model_to_string(num_iteration=-1)
    return Source(text.encode(), rounds, classes=_classes(model), widens_objects=is_wrapper)


def _sklearn(model: Any) -> Source:
    return Source(sklearn_export.to_json(model), classes=_classes(model))


def _catboost(model: Any) -> Source:
    if not model.is_fitted():
        raise ValueError(f"this {type(model).__name__} has not been fitted")
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise ValueError("CatBoost's text and embedding features cannot be explained exactly")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json")
        return Source(path.read_bytes(), classes=_classes(model))
