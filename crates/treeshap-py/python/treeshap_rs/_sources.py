"""Turns whatever holds a model into the bytes of a model file, and what that file leaves out."""

from __future__ import annotations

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


class Source(NamedTuple):
    """A model as its own object predicts it."""

    data: bytes
    rounds: int | None = None
    missing: float | None = None
    classes: list[str] | None = None
    label_columns: list[str] | None = None

    def load(self, rounds: int | None = None) -> _native.Model:
        rounds = self.rounds if rounds is None else rounds
        return _native.Model(self.data, rounds, self.missing, self.label_columns)


def packages(value: Any) -> set[str]:
    """The packages that define a value's classes, which tells its kind without importing any."""
    return {cls.__module__.partition(".")[0] for cls in type(value).__mro__}


def source_of(model: Any) -> Source:
    if isinstance(model, (str, os.PathLike)):
        return Source(_native.read(model))
    if isinstance(model, Mapping):
        return Source(json.dumps(dict(model), default=_plain).encode())
    # The boosters' wrappers are scikit-learn estimators too, so they come first.
    for package, read in (("xgboost", _xgboost), ("lightgbm", _lightgbm), ("catboost", _catboost)):
        if package in packages(model):
            return read(model)
    if "sklearn" in packages(model):
        return Source(sklearn_export.to_json(model), classes=_classes(model))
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
    return Source(
        bytes(booster.save_raw("ubj")), ALL_ROUNDS if best is None else int(best) + 1, missing
    )


def _lightgbm(model: Any) -> Source:
    booster = model if hasattr(model, "model_to_string") else model.booster_
    rounds = booster.best_iteration if booster.best_iteration > 0 else ALL_ROUNDS
    return Source(booster.model_to_string(num_iteration=-1).encode(), rounds, None, _classes(model))


def _catboost(model: Any) -> Source:
    if not model.is_fitted():
        raise ValueError(f"this {type(model).__name__} has not been fitted")
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise ValueError("CatBoost's text and embedding features cannot be explained exactly")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json")
        return Source(path.read_bytes(), classes=_classes(model))
