"""How our own times change with threads, instructions, sizes and features. Start it with `run`."""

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
from ours import Job, median_seconds, through_python, through_rust

SEED = 0
PATH, INTERVENTIONAL, IG = (
    Job("path", 0, 1000),
    Job("interventional", 100, 1000),
    Job("ig", 1, 1000),
)


def medians(name: str, jobs: list[Job], **environment: str) -> np.ndarray:
    return np.array(
        [it["median"] for it in through_rust(workloads.load(name, SEED)[1], jobs, **environment)]
    )


def machine() -> None:
    print(
        "| Workload | One row, median | p99 | Path | AVX2 | Interventional | AVX2 | TreeIG | AVX2 | Two threads |"
    )
    for name in workloads.MAIN:
        (row,) = through_rust(workloads.load(name, SEED)[1], [Job("path", 0, 1)])
        jobs = [PATH, INTERVENTIONAL, IG]
        one, narrow, two = (
            medians(name, jobs),
            medians(name, jobs, TREESHAP_SIMD="avx2"),
            medians(name, jobs, RAYON_NUM_THREADS="2"),
        )
        times = [row["median"], row["p99"], *np.column_stack([one, narrow]).ravel()]
        print(
            "",
            name,
            *(f"{time:,.{1 if time < 20 else 0}f}" for time in times),
            ", ".join(f"{gain:.1f}x" for gain in one / two),
            "",
            sep=" | ",
            flush=True,
        )
    few = [Job("path", 0, 4), Job("interventional", 100, 4)]
    print(
        "Two threads, four rows of rf:",
        (medians("rf", few) / medians("rf", few, RAYON_NUM_THREADS="2")).round(2),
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
    model = workloads.load("rf", SEED)[1] / "model.json"
    subprocess.run(
        ["cargo", "bench", "--quiet", "--bench", "memory", "--", model],
        cwd=workloads.ROOT,
        check=True,
    )

    document = json.loads((workloads.load("xgb6", SEED)[1] / "model.json").read_text())
    booster = document["learner"]["gradient_booster"]["model"]
    trees = booster["trees"]
    for copies in (1, 6, 60):
        count = copies * len(trees)
        booster.update(
            trees=trees * copies, tree_info=[0] * count, iteration_indptr=[*range(count + 1)]
        )
        booster["gbtree_model_param"]["num_trees"] = str(count)
        data = json.dumps(document, separators=(",", ":")).encode()
        seconds = median_seconds(partial(treeshap_rs._native.Model, data, None, None, None))
        print(
            f"Loading {len(data) / 1e6:.0f} MB of XGBoost JSON: {1e3 * seconds:.0f} ms", flush=True
        )


def python_and_audits() -> None:
    for name, job in (("gb3", Job("path", 0, 1)), ("gb3", PATH), ("xgb6", PATH)):
        pairs = [
            (medians(name, [job])[0], through_python(*workloads.load(name, SEED), job))
            for _ in range(3)
        ]
        rust, python = np.min(pairs, axis=0)
        print(
            f"{name}, {job.rows} row(s): Rust {rust:.2f} us a row, Python {python:.2f}", flush=True
        )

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
    machine()
    sizes()
    python_and_audits()
