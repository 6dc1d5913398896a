"""The other explainers, each on one thread and with its own checks off.

A peer is built from a workload, its folder, a method and a background. It gives a function that
explains the first rows and says how long it took, or None if it does not do that job.
"""

from __future__ import annotations

import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import catboost
import lightgbm
import numpy as np
import pandas as pd
import shap
import shapiq
import treeig
import woodelf
import xgboost
from workloads import ROOT, Workload

#: From a number of rows to the seconds, and a function that gives the values in shap's shape.
Run = Callable[[int], tuple[float, Callable[[], Any]]]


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
    width, axes = workload.rows.shape[1], 2 if method == "interactions" else 1

    def reshape(values: Any) -> Any:
        values = np.reshape(values, (len(values), -1, *[width + 1] * axes))
        return np.moveaxis(values[(..., *[slice(width)] * axes)], 1, -1)

    return reshape


def own_library(workload: Workload, _: Path, method: str, background: Any) -> Run | None:
    """What shap also calls for these jobs."""
    model, interacts = workload.model, method == "interactions"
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


def hessboost(workload: Workload, folder: Path, method: str, background: Any) -> Run | None:
    if len(background) or workload.library not in ("xgboost", "lightgbm"):
        return None
    program, out = ROOT / "target/race/hessboost/release/hessboost-peer", folder / "hessboost.f32"
    arguments = [
        program,
        next(folder.glob("model.*")),
        folder / "rows.f64",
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


def shap_peer(workload: Workload, _: Path, method: str, background: Any) -> Run | None:
    has_own = workload.library != "sklearn" and (method, workload.library) != (
        "interactions",
        "lightgbm",
    )
    if method == "ig" or (has_own and not len(background)):
        return None
    masker = (
        shap.maskers.Independent(background, max_samples=len(background))
        if len(background)
        else None
    )
    explainer = shap.TreeExplainer(workload.model, masker)
    if method == "interactions":
        return timed(workload.rows, explainer.shap_interaction_values)
    return timed(workload.rows, lambda rows: explainer.shap_values(rows, check_additivity=False))


def shapiq_peer(workload: Workload, _: Path, method: str, background: Any) -> Run | None:
    if method == "ig":
        return None
    game = {"mode": "interventional", "reference_dataset": background} if len(background) else {}
    order = {"max_order": 2, "index": "SII"} if method == "interactions" else {}
    explainer, width = shapiq.TreeExplainer(workload.model, **game, **order), workload.rows.shape[1]

    def reshape(results: Any) -> Any:
        values = np.array([[result[feature,] for feature in range(width)] for result in results])
        if not order:
            return values
        cells = np.array([result.get_n_order_values(2) for result in results]) / 2
        return cells + (values - cells.sum(2))[..., None] * np.eye(width)

    # For a batch it would call woodelf, which runs by itself.
    return timed(workload.rows, lambda rows: [explainer.explain(row) for row in rows], reshape)


def woodelf_peer(workload: Workload, _: Path, method: str, background: Any) -> Run | None:
    if method == "ig":
        return None
    names = [f"f{at}" for at in range(workload.rows.shape[1])]
    explainer = woodelf.WoodelfExplainer(
        workload.model, pd.DataFrame(background, columns=names) if len(background) else None
    )
    explain = (
        explainer.shap_interaction_values if method == "interactions" else explainer.shap_values
    )
    return timed(
        pd.DataFrame(workload.rows, columns=names), lambda rows: explain(rows, verbose=False)
    )


def treeig_peer(workload: Workload, _: Path, method: str, background: Any) -> Run | None:
    if method != "ig":
        return None
    return timed(
        workload.rows, treeig.TreeIG(workload.model, baseline=background.squeeze()).attribute
    )


#: woodelf comes last: it is stopped as soon as it cannot be the fastest.
PEERS: dict[str, Callable[[Workload, Path, str, Any], Run | None]] = {
    "library": own_library,
    "hessboost": hessboost,
    "shap": shap_peer,
    "shapiq": shapiq_peer,
    "treeig": treeig_peer,
    "woodelf": woodelf_peer,
}


def loader(workload: Workload, folder: Path) -> Callable[[], object] | None:
    """Loads the model's file in the library that wrote it."""
    path = str(next(folder.glob("model.*")))
    return {
        "xgboost": lambda: xgboost.Booster({"nthread": 1}, model_file=path),
        "lightgbm": lambda: lightgbm.Booster(model_file=path),
        "catboost": lambda: catboost.CatBoost().load_model(path, format="json"),
    }.get(workload.library)
