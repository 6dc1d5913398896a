"""The other explainers, each on one thread and with its own checks off.

A peer is built from a method and a workload, all of whose background it uses. It gives a function
that explains the first rows and says how long it took, or None if it does not do that job.
"""

from __future__ import annotations

import functools
import subprocess
import time
from collections.abc import Callable
from typing import Any

import catboost
import lightgbm
import numpy as np
import ours
import pandas as pd
import shap
import shapiq
import treeig
import woodelf
import xgboost
from sklearn.ensemble import GradientBoostingClassifier
from workloads import HOME, Workload

#: From a number of rows to the seconds, and a function that gives the values in shap's shape.
Run = Callable[[int], tuple[float, Callable[[], Any]]]
Peer = Callable[[Workload, str], Run | None]


def timed(
    rows: Any, explain: Callable[[Any], Any], reshape: Callable[[Any], Any] = np.asarray
) -> Run:
    def run(count: int) -> tuple[float, Callable[[], Any]]:
        start = time.perf_counter()
        values = explain(rows[:count])
        return time.perf_counter() - start, lambda: reshape(values)

    return run


def without_bias(workload: Workload, method: str) -> Callable[[Any], Any]:
    """The boosters put outputs before features, and add the base value as a last feature."""
    width = workload.rows.shape[1]
    axes = 2 if method == "interactions" else 1

    def reshape(values: Any) -> Any:
        values = np.reshape(values, (len(values), -1, *[width + 1] * axes))
        return np.moveaxis(values[(..., *[slice(width)] * axes)], 1, -1)

    return reshape


def own_library(workload: Workload, method: str) -> Run | None:
    """What shap also calls for these jobs."""
    if method == "load":
        return loader(workload)
    if method == "predict":
        return timed(workload.rows, predictor(workload))
    background = workload.background
    model = workload.model
    interacts = method == "interactions"
    if (
        len(background)
        or workload.library == "sklearn"
        or (interacts and workload.library == "lightgbm")
    ):
        return None

    def explain(rows: Any) -> Any:
        if workload.library == "lightgbm":
            return model.predict(rows, pred_contrib=True, num_threads=1)
        if workload.library == "catboost":
            kind = "ShapInteractionValues" if interacts else "ShapValues"
            return model.get_feature_importance(catboost.Pool(rows), type=kind, thread_count=1)
        return model.predict(
            xgboost.DMatrix(rows, nthread=1),
            pred_contribs=not interacts,
            pred_interactions=interacts,
        )

    if workload.library == "xgboost":
        model.set_param({"nthread": 1})
    return timed(workload.rows, explain, without_bias(workload, method))


def hessboost(workload: Workload, method: str) -> Run | None:
    background = workload.background
    if len(background) or workload.library not in ("xgboost", "lightgbm"):
        return None
    program = HOME / "hessboost/release/hessboost-peer"
    out = workload.folder / "hessboost.f32"
    arguments = [
        program,
        workload.model_file,
        workload.folder / "rows.f64",
        workload.rows.shape[1],
        method,
        out,
    ]
    server: Any = subprocess.Popen(
        list(map(str, arguments)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    server.stdout.readline()

    def run(count: int) -> tuple[float, Callable[[], Any]]:
        print(count, file=server.stdin, flush=True)
        reshape = without_bias(workload, method)
        return float(server.stdout.readline()), lambda: reshape(
            np.fromfile(out, "<f4").reshape(count, -1)
        )

    return run


def shap_peer(workload: Workload, method: str) -> Run | None:
    background = workload.background
    has_own = workload.library != "sklearn" and (method, workload.library) != (
        "interactions",
        "lightgbm",
    )
    if has_own and not len(background):
        return None
    masker = (
        shap.maskers.Independent(background, max_samples=len(background))
        if len(background)
        else None
    )
    output = "probability" if method == "rescaled" else "raw"
    explainer = shap.TreeExplainer(workload.model, masker, model_output=output)
    if method == "interactions":
        return timed(workload.rows, explainer.shap_interaction_values)
    return timed(workload.rows, lambda rows: explainer.shap_values(rows, check_additivity=False))


def shapiq_peer(workload: Workload, method: str) -> Run | None:
    background = workload.background
    game = {"mode": "interventional", "reference_dataset": background} if len(background) else {}
    order = {
        "interactions": {"max_order": 2, "index": "SII"},
        "order3": {"max_order": 3, "index": "k-SII"},
    }.get(method, {})
    kind: Any = shapiq.TreeExplainer
    explainer = kind(workload.model, **game, **order)
    width = workload.rows.shape[1]

    def reshape(results: Any) -> Any:
        if method == "order3":
            return ours.as_cubes([result.dict_values for result in results], width)
        values = np.array([[result[feature,] for feature in range(width)] for result in results])
        if not order:
            return values
        cells = np.array([result.get_n_order_values(2) for result in results]) / 2
        return cells + (values - cells.sum(2))[..., None] * np.eye(width)

    # For a batch it would call woodelf, which runs by itself.
    return timed(workload.rows, lambda rows: [explainer.explain(row) for row in rows], reshape)


def woodelf_peer(workload: Workload, method: str) -> Run | None:
    background = workload.background
    names = [f"f{at}" for at in range(workload.rows.shape[1])]
    explainer = woodelf.WoodelfExplainer(
        workload.model, pd.DataFrame(background, columns=names) if len(background) else None
    )
    explain: Any = (
        explainer.shap_interaction_values if method == "interactions" else explainer.shap_values
    )
    return timed(
        pd.DataFrame(workload.rows, columns=names), lambda rows: explain(rows, verbose=False)
    )


def treeig_peer(workload: Workload, method: str) -> Run | None:
    explainer = treeig.TreeIG(workload.model, baseline=workload.background.squeeze())
    if method == "ig":
        return timed(workload.rows, explainer.attribute)

    def explain(rows: Any) -> Any:
        return explainer.loss_attribution(rows, np.arange(len(rows)) % 2, loss="log_loss")

    # It attributes the loss's reduction.
    return timed(workload.rows, explain, lambda result: -result["observation_values"])


@functools.cache
def compile_treeig(method: str) -> None:
    """Numba takes seconds in each process, unless it was forked from one that has done this."""
    rows = np.random.default_rng(0).normal(size=(20, 2))
    model = GradientBoostingClassifier(n_estimators=2).fit(rows, rows[:, 0] > 0)
    for baselines in (rows[:1], rows[:2]):
        run = treeig_peer(Workload(model, rows, baselines, HOME), method)
        assert run is not None
        run(len(rows))


def loader(workload: Workload) -> Run | None:
    """Loads the model's file in the library that wrote it."""
    path = str(workload.model_file)
    load: Callable[[Any], Any] | None = {
        "xgboost": lambda _: xgboost.Booster({"nthread": 1}, model_file=path),
        "lightgbm": lambda _: lightgbm.Booster(model_file=path),
        "catboost": lambda _: catboost.CatBoost().load_model(path, format="json"),
    }.get(workload.library)
    return timed(workload.rows, load) if load else None


def predictor(workload: Workload) -> Callable[[Any], Any]:
    """The library's fastest way to predict an array of rows."""
    model = workload.model
    if workload.library == "xgboost":
        model.set_param({"nthread": 1})
        return lambda rows: model.inplace_predict(rows)
    if workload.library == "lightgbm":
        return lambda rows: model.predict(rows, num_threads=1)
    if workload.library == "catboost":
        return lambda rows: model.predict(rows, thread_count=1)
    return lambda rows: model.predict(rows)


#: The peers whose time is proportional to the rows, which woodelf's is not.
PEERS: dict[str, Peer] = {
    "library": own_library,
    "hessboost": hessboost,
    "shap": shap_peer,
    "shapiq": shapiq_peer,
    "treeig": treeig_peer,
}
#: Those that offer each method.
BY_METHOD: dict[str, list[str]] = {
    "path": ["library", "hessboost", "shap", "shapiq"],
    "interactions": ["library", "hessboost", "shap", "shapiq"],
    "order3": ["shapiq"],
    "interventional": ["shap", "shapiq"],
    "rescaled": ["shap"],
    "probability": [],
    "loss": [],
    "ig": ["treeig"],
    "ig-probability": [],
    "ig-loss": ["treeig"],
    "load": ["library"],
}
WOODELF_METHODS = ["path", "interventional", "interactions"]
