"""The models and rows that the race runs on, fitted once for each seed and kept on disk."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import catboost
import lightgbm
import numpy as np
import xgboost
from sklearn import datasets, ensemble
from treeshap_rs.sklearn_export import export

ROOT = Path(__file__).resolve().parents[2]
TRAINING_ROWS = 40_000
NEW_ROWS = 100_000


@dataclass
class Workload:
    """A fitted model, with rows to explain and background rows that it was not trained on."""

    model: Any
    rows: Any
    background: Any

    @property
    def library(self) -> str:
        return str(type(self.model).__module__.split(".")[0])


def published(name: str) -> tuple[Any, Any]:
    """A model of the published TreeIG benchmark, and the 6,000 rows whose first 4,000 trained it."""
    x, y = datasets.make_regression(6000, 20, n_informative=15, noise=0.1, random_state=0)
    trees: dict[str, Any] = {"n_estimators": 200, "random_state": 0}
    if name == "gb3":
        model = ensemble.GradientBoostingRegressor(max_depth=3, learning_rate=0.05, **trees)
    else:
        model = ensemble.ExtraTreesRegressor(max_depth=12, n_jobs=1, **trees)
    return model.fit(x[:4000], y[:4000]), x


def table(rng: np.random.Generator, n: int, width: int = 50) -> tuple[Any, Any]:
    """Standard normal features, every fifth doubled and rounded, and a target with interactions."""
    x = rng.normal(size=(n, width))
    x[:, ::5] = np.round(2 * x[:, ::5])
    y = x @ (rng.normal(size=width) / np.sqrt(1 + np.arange(width)))
    y += np.sin(2 * x[:, 1]) * x[:, 2] + x[:, 3] * x[:, 4] * (x[:, 6] > 0)
    return x, y + rng.normal(scale=0.5, size=n)


def boost(x: Any, y: Any, rounds: int, depth: int, **params: Any) -> xgboost.Booster:
    return xgboost.train({"max_depth": depth, "eta": 0.05} | params, xgboost.DMatrix(x, y), rounds)


def leafwise(x: Any, y: Any, rounds: int, leaves: int, **data: Any) -> lightgbm.Booster:
    params = {"num_leaves": leaves, "learning_rate": 0.05, "verbose": -1}
    return lightgbm.train(params, lightgbm.Dataset(x, y, **data), rounds)


def forest(x: Any, y: Any) -> Any:
    model = ensemble.RandomForestRegressor(50, max_features=0.33, random_state=0, n_jobs=-1)
    return model.fit(x[:10_000], y[:10_000]).set_params(n_jobs=1)


def oblivious(x: Any, y: Any) -> Any:
    return catboost.CatBoostRegressor(500, depth=6, verbose=False, allow_writing_files=False).fit(
        x, y
    )


def ten_classes(x: Any, y: Any) -> Any:
    labels = np.searchsorted(np.quantile(y, np.arange(1, 10) / 10), y)
    return boost(x, labels, 50, 6, objective="multi:softprob", num_class=10)


def vector_leaves(x: Any, y: Any) -> Any:
    return boost(x, y[:, None] + x[:, 7:12], 100, 6, multi_strategy="multi_output_tree")


def messy_table(rng: np.random.Generator, n: int) -> tuple[Any, Any]:
    """Every other feature is a category of 4 to 200 levels, and a tenth of all cells are missing."""
    x, y = table(rng, n)
    for column, levels in zip(range(0, 50, 2), np.geomspace(4, 200, 25).astype(int), strict=True):
        x[:, column] = codes = rng.integers(levels, size=n)
        y += rng.normal(scale=0.4, size=levels)[codes]
    return np.where(rng.random(x.shape) < 0.1, np.nan, x), y


def flags_table(rng: np.random.Generator, n: int) -> tuple[Any, Any]:
    """64 rare flags, on which trees grow long chains."""
    x = (rng.random((n, 64)) < 0.08).astype(float)
    return x, x @ rng.normal(size=64) + rng.normal(scale=0.5, size=n)


Fit = Callable[[Any, Any], Any]
Table = Callable[[np.random.Generator, int], tuple[Any, Any]]

RECIPES: dict[str, tuple[Table, Fit]] = {
    "xgb6": (table, lambda x, y: boost(x, y, 500, 6)),
    "xgb10": (table, lambda x, y: boost(x, y, 100, 10)),
    "lgb255": (table, lambda x, y: leafwise(x, y, 200, 255)),
    "rf": (table, forest),
    "cat6": (table, oblivious),
    "classes10": (table, ten_classes),
    "vector5": (table, vector_leaves),
    "messy": (
        messy_table,
        lambda x, y: leafwise(x, y, 200, 63, categorical_feature=[*range(0, 50, 2)]),
    ),
    "wide2000": (
        lambda rng, n: table(rng, n, 2000),
        lambda x, y: boost(x, y, 200, 6, colsample_bytree=0.2),
    ),
    "stumps": (table, lambda x, y: boost(x, y, 5000, 1)),
    "flags64": (flags_table, lambda x, y: leafwise(x, y, 100, 255)),
}
MAIN = ["gb3", "et12", "xgb6", "xgb10", "lgb255", "rf"]
ALL = MAIN + [name for name in RECIPES if name not in MAIN]


def fit(name: str, seed: int) -> Workload:
    rng = np.random.default_rng(seed)
    if name in RECIPES:
        make_table, make_model = RECIPES[name]
        n_training, n_new = (8000, 2000) if name == "wide2000" else (TRAINING_ROWS, NEW_ROWS + 1000)
        if make_table is table and name not in MAIN:
            make_table = partial(table, width=int(rng.integers(30, 80)))
        n_training = n_training if name in MAIN else int(n_training * rng.uniform(0.7, 1.3))
        x, y = make_table(rng, n_training + n_new)
        model, new = make_model(x[:n_training], y[:n_training]), x[n_training:]
    else:
        model, new = published(name)[0], rng.normal(size=(NEW_ROWS + 1000, 20))
    # Rows that f32 holds exactly leave peers no room to round differently.
    new = new.astype(np.float32).astype(np.float64)
    return Workload(model, new[1000:], new[:1000])


def load(name: str, seed: int) -> tuple[Workload, Path]:
    """The workload, and a folder with its model file and its rows as little-endian f64."""
    folder = ROOT / "target/race" / f"{name}-{seed}"
    stored = folder / "workload.pickle"
    if stored.exists():
        return pickle.loads(stored.read_bytes()), folder
    workload = fit(name, seed)
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "model.json"
    if workload.library == "sklearn":
        export(workload.model, path)
    elif workload.library == "catboost":
        workload.model.save_model(str(path), format="json")
    else:
        workload.model.save_model(folder / "model.txt" if workload.library == "lightgbm" else path)
    workload.rows.astype("<f8").tofile(folder / "rows.f64")
    workload.background.astype("<f8").tofile(folder / "background.f64")
    stored.write_bytes(pickle.dumps(workload))
    return workload, folder
