"""The models and rows that the race runs on, fitted once for each seed and kept on disk."""

from __future__ import annotations

import copy
import os
import pickle
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import catboost
import lightgbm
import numpy as np
import xgboost
from sklearn import datasets, ensemble
from treeshap_rs.sklearn_export import export

ROOT = Path(__file__).resolve().parents[2]
#: Where fitted models, their rows and the peers' times are kept.
HOME = Path(os.environ.get("RACE_HOME", ROOT / "target/race"))
TRAINING_ROWS = 40_000
PUBLISHED_TRAINING_ROWS = 4000
NEW_ROWS = 100_000
BACKGROUND_ROWS = 200_000
#: Ends the name of a workload's twin, which is fitted to whether the target is above its median.
BINARY = "-binary"


@dataclass
class Workload:
    """A fitted model, with rows to explain and background rows that it was not trained on."""

    model: Any
    rows: Any
    background: Any
    #: Holds the model's file, and both tables as little-endian f64.
    folder: Path

    @property
    def model_file(self) -> Path:
        return self.folder / ("model.txt" if self.library == "lightgbm" else "model.json")

    @property
    def library(self) -> str:
        return str(type(self.model).__module__.split(".")[0])


def is_binary(y: Any) -> bool:
    return bool(y.dtype == bool)


def published_table() -> tuple[Any, Any]:
    """The rows of the published TreeIG benchmark, of which the first ones trained its models."""
    x, y = datasets.make_regression(6000, 20, n_informative=15, noise=0.1, random_state=0)
    return x, y


def published_boosting(x: Any, y: Any) -> Any:
    kind = (
        ensemble.GradientBoostingClassifier if is_binary(y) else ensemble.GradientBoostingRegressor
    )
    return kind(n_estimators=200, max_depth=3, learning_rate=0.05, random_state=0).fit(x, y)


def published_forest(x: Any, y: Any) -> Any:
    return ensemble.ExtraTreesRegressor(200, max_depth=12, n_jobs=1, random_state=0).fit(x, y)


def table(rng: np.random.Generator, n: int, width: int = 50) -> tuple[Any, Any]:
    """Standard normal features, every fifth doubled and rounded, and a target with interactions."""
    x = rng.normal(size=(n, width))
    x[:, ::5] = np.round(2 * x[:, ::5])
    y = x @ (rng.normal(size=width) / np.sqrt(1 + np.arange(width)))
    y += np.sin(2 * x[:, 1]) * x[:, 2] + x[:, 3] * x[:, 4] * (x[:, 6] > 0)
    return x, y + rng.normal(scale=0.5, size=n)


def boost(x: Any, y: Any, rounds: int, depth: int, **params: Any) -> xgboost.Booster:
    if is_binary(y):
        params["objective"] = "binary:logistic"
    return xgboost.train({"max_depth": depth, "eta": 0.05} | params, xgboost.DMatrix(x, y), rounds)


def leafwise(x: Any, y: Any, rounds: int, leaves: int, **data: Any) -> lightgbm.Booster:
    objective = "binary" if is_binary(y) else "regression"
    params = {"objective": objective, "num_leaves": leaves, "learning_rate": 0.05, "verbose": -1}
    return lightgbm.train(params, lightgbm.Dataset(x, y.astype(float), **data), rounds)


def forest(x: Any, y: Any) -> Any:
    model = ensemble.RandomForestRegressor(50, max_features=0.33, random_state=0, n_jobs=1)
    return model.fit(x[:10_000], y[:10_000])


def oblivious(x: Any, y: Any) -> Any:
    kind = catboost.CatBoostClassifier if is_binary(y) else catboost.CatBoostRegressor
    return kind(500, depth=6, verbose=False, allow_writing_files=False).fit(x, y.astype(float))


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

PUBLISHED: dict[str, Fit] = {"gb3": published_boosting, "et12": published_forest}
RECIPES: dict[str, tuple[Table, Fit]] = {
    "xgb6": (table, lambda x, y: boost(x, y, 500, 6)),
    "xgb10": (table, lambda x, y: boost(x, y, 100, 10)),
    "lgb31": (table, lambda x, y: leafwise(x, y, 300, 31)),
    "lgb255": (table, lambda x, y: leafwise(x, y, 200, 255)),
    "rf": (table, forest),
    "cat6": (table, oblivious),
    "classes10": (table, ten_classes),
    "vector5": (table, vector_leaves),
    "lgb63": (table, lambda x, y: leafwise(x, y, 200, 63)),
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
#: The workloads that the floors are set for, by the depth of their trees.
DEPTHS = {
    "shallow": ["gb3", "xgb6", "cat6"],
    "default": ["lgb31"],
    "deep": ["xgb10", "lgb255", "et12", "rf"],
}
MAIN = [name for names in DEPTHS.values() for name in names]
OTHERS = [name for name in RECIPES if name not in MAIN]
#: A forest's probability is its raw output, so only boosted models have a binary twin.
BOOSTED = [name for name in MAIN if name not in ("et12", "rf")]


def fit(name: str, seed: int, folder: Path) -> Workload:
    rng = np.random.default_rng(seed)
    recipe = name.removesuffix(BINARY)
    n_training = 8000 if recipe == "wide2000" else TRAINING_ROWS
    n_rows = 1000 if recipe == "wide2000" else NEW_ROWS
    n_background = BACKGROUND_ROWS if name in MAIN else min(n_rows, 10_000)
    if recipe in PUBLISHED:
        make_model = PUBLISHED[recipe]
        x, y = (array[:PUBLISHED_TRAINING_ROWS] for array in published_table())
        new = rng.normal(size=(n_rows + n_background, x.shape[1]))
    else:
        make_table, make_model = RECIPES[recipe]
        x, y = make_table(rng, n_training + n_rows + n_background)
        x, new = np.split(x, [n_training])
        y = y[:n_training]
    model = make_model(x, y > np.median(y) if name.endswith(BINARY) else y)
    # Rows that f32 holds exactly leave peers no room to round differently.
    new = new.astype(np.float32).astype(np.float64)
    return Workload(model, new[:n_rows], new[n_rows:], folder)


def save_model(workload: Workload) -> None:
    workload.folder.mkdir(parents=True, exist_ok=True)
    if workload.library == "sklearn":
        export(workload.model, workload.model_file)
    elif workload.library == "catboost":
        workload.model.save_model(str(workload.model_file), format="json")
    else:
        workload.model.save_model(workload.model_file)


def save(workload: Workload) -> None:
    save_model(workload)
    workload.rows.astype("<f8").tofile(workload.folder / "rows.f64")
    workload.background.astype("<f8").tofile(workload.folder / "background.f64")
    # This comes last, since it marks the folder as complete.
    fitted = (workload.model, workload.rows.shape[1])
    (workload.folder / "fitted.pickle").write_bytes(pickle.dumps(fitted))


def load(name: str, seed: int = 0) -> Workload:
    """Fits the workload unless it is on disk."""
    folder = HOME / f"{name}-{seed}"
    if not (folder / "fitted.pickle").exists():
        save(fit(name, seed, folder))
    model, width = pickle.loads((folder / "fitted.pickle").read_bytes())
    rows = np.fromfile(folder / "rows.f64", "<f8").reshape(-1, width)
    background = np.fromfile(folder / "background.f64", "<f8").reshape(-1, width)
    return Workload(model, rows, background, folder)


def count_trees(workload: Workload) -> int:
    """In rounds, if each round of boosting adds several trees."""
    model = workload.model
    if workload.library == "xgboost":
        return int(model.num_boosted_rounds())
    if workload.library == "lightgbm":
        return int(model.current_iteration())
    return int(model.tree_count_ if workload.library == "catboost" else len(model.estimators_))


def thinned(workload: Workload, count: int) -> Workload:
    """The workload with only so many trees, from all over the model where their shapes differ."""
    model = workload.model
    total = count_trees(workload)
    if count == total:
        return workload
    step = total // count
    spread = slice(0, step * count, step)
    if workload.library == "xgboost":
        model = model[spread]
    elif workload.library == "lightgbm":
        shuffled = lightgbm.Booster(model_str=model.model_to_string()).shuffle_models()
        model = lightgbm.Booster(model_str=shuffled.model_to_string(num_iteration=count))
    elif workload.library == "catboost":
        model = model.copy()
        model.shrink(count)
    else:
        model = copy.copy(model)
        model.estimators_ = model.estimators_[spread]
        model.n_estimators = count
    return replace(workload, model=model)


def thinned_on_disk(workload: Workload, count: int) -> Workload:
    """The same with a folder of its own, for our side through Rust."""
    if count == count_trees(workload):
        return workload
    thin = replace(thinned(workload, count), folder=workload.folder / f"{count}-trees")
    save_model(thin)
    for table_file in ("rows.f64", "background.f64"):
        if not (thin.folder / table_file).exists():
            os.link(workload.folder / table_file, thin.folder / table_file)
    return thin
