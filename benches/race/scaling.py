"""How our own times change with threads, sizes and features. Start it with `run`."""

from __future__ import annotations

import json
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import treeshap_rs
import workloads
from cells import Job
from ours import load_model, median_seconds, through_rust

BATCHES = [Job("path", 0, 1000), Job("interventional", 100, 1000), Job("ig", 1, 1000)]


def medians(name: str, jobs: list[Job], **environment: str) -> np.ndarray:
    outcomes = through_rust(workloads.load(name).folder, jobs, **environment)
    return np.array([outcome["median"] for outcome in outcomes])


def latency_and_threads() -> None:
    for name in workloads.MAIN:
        (row,) = through_rust(workloads.load(name).folder, [Job("path", 0, 1)])
        gains = medians(name, BATCHES) / medians(name, BATCHES, RAYON_NUM_THREADS="2")
        print(
            f"{name}: one row takes {row['median']:,.1f} us, or {row['p99']:,.1f} at p99; two threads give",
            ", ".join(
                f"{job.method} {gain:.1f}x" for job, gain in zip(BATCHES, gains, strict=True)
            ),
            flush=True,
        )


def sizes() -> None:
    for count in (100, 10_000, 1_000_000):
        cold, warm = medians(
            "xgb6", [Job("interventional", count, 1, True), Job("interventional", count, 1000)]
        )
        print(
            f"xgb6, {count:,} background rows: {cold / 1e6:.2f} s to build, then {warm:.0f} us a row",
            flush=True,
        )
    print(
        "rf, us a row at 300 and 3,000 rows:",
        medians("rf", [Job("path", 0, 300), Job("path", 0, 3000)]),
    )
    model = workloads.load("rf").model_file
    subprocess.run(
        ["cargo", "bench", "--quiet", "--bench", "memory", "--", model],
        cwd=workloads.ROOT,
        check=True,
    )

    document = json.loads(workloads.load("xgb6").model_file.read_text())
    booster = document["learner"]["gradient_booster"]["model"]
    trees = booster["trees"]
    for copies in (1, 6, 60):
        count = copies * len(trees)
        booster.update(
            trees=trees * copies, tree_info=[0] * count, iteration_indptr=[*range(count + 1)]
        )
        booster["gbtree_model_param"]["num_trees"] = str(count)
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "model.json")
            size = path.write_text(json.dumps(document, separators=(",", ":")))
            seconds = median_seconds(partial(load_model, path))
        print(f"Loading {size / 1e6:.0f} MB of XGBoost JSON: {1e3 * seconds:.0f} ms", flush=True)


def audits() -> None:
    folder = workloads.ROOT / "fixtures/credit"
    customers = pd.read_csv(folder / "customers.csv").drop(columns="defaulted")
    build = partial(treeshap_rs.TreeExplainer, folder / "model.json", customers, n_jobs=1)
    explainer = build()
    rows = np.tile(explainer.data, (20, 1))
    features = ["income", "debt_ratio", "utilization", "late_payments"]
    with tempfile.TemporaryDirectory() as scratch:
        for title, call, count in (
            ("explain", explainer.shap_values, 10_000),
            ("explain, grouped", build(groups={"debt": features[1:3]}).shap_values, 10_000),
            ("reasons", partial(explainer.reasons, adverse="high"), 10_000),
            ("compare", partial(explainer.compare, explainer), 10_000),
            (
                "reasons with 100 resamples",
                partial(explainer.reasons, adverse="high", bootstrap=100),
                1000,
            ),
            (
                "recourse on four features",
                partial(explainer.recourse, cutoff=0.3, features=features),
                1000,
            ),
            ("exact probability", build(scale="probability").shap_values, 100),
            ("rescaled probability", build(model_output="probability").shap_values, 100),
            ("verify", explainer.verify, 10),
            ("coalitions", explainer.coalitions, 1),
            ("pin", lambda _: explainer.pin(Path(scratch, "credit.pin")), 1),
        ):
            print(
                f"Credit model, {title}: {1e6 * median_seconds(partial(call, rows[:count])) / count:,.2f} us a row",
                flush=True,
            )


if __name__ == "__main__":
    latency_and_threads()
    sizes()
    audits()
