"""The race against the fastest peer at each job, one thread each. Start it with `run`."""

from __future__ import annotations

import argparse
import dataclasses
import importlib.metadata
import itertools
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

EVERY_CORE = dict(os.environ)
os.environ.update({f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "NUMBA", "RAYON")})

import chart  # noqa: E402
import numpy as np  # noqa: E402
import ours  # noqa: E402
import peers  # noqa: E402
import timing  # noqa: E402
import workloads  # noqa: E402
from ours import Job  # noqa: E402

BOOSTED = {"gb3", "xgb6", "xgb10", "lgb255"}
LIBRARIES = {"xgboost": "XGBoost", "lightgbm": "LightGBM", "catboost": "CatBoost"}


def jobs_of(name: str) -> Iterator[tuple[str, Job, float]]:
    """Each job's title, and the least ratio that it should reach."""
    if name not in workloads.MAIN:
        yield "Path-dependent", Job("path", 0, 1000), 5
        yield "Interventional, 100 background rows", Job("interventional", 100, 1000), 5
        yield "TreeIG, one baseline", Job("ig", 1, 1000), 5
        if name != "wide2000":
            yield "Interactions", Job("interactions", 0, 1000), 5
    else:
        yield "Path-dependent", Job("path", 0, 1000), 15
        yield "Path-dependent, one row", Job("path", 0, 1), 2
        yield "Path-dependent, 100 rows, cold", Job("path", 0, 100, True), 1
        if name in BOOSTED:
            yield "Path-dependent, 100,000 rows, cold", Job("path", 0, 100_000, True), 8
        yield (
            "Interventional, 100 background rows",
            Job("interventional", 100, 1000),
            8 if name == "rf" else 15,
        )
        if name in BOOSTED:
            floor = 5 if name in ("gb3", "xgb6") else 2
            yield (
                "Interventional, 1,000 by 100,000 rows, cold",
                Job("interventional", 1000, 100_000, True),
                floor,
            )
        yield "Interventional, one background row", Job("interventional", 1, 1000), 2
        yield "Interactions", Job("interactions", 0, 1000), 15
        yield "TreeIG, one baseline", Job("ig", 1, 1000), 15 if name == "gb3" else 3
        yield "TreeIG, 100 baselines", Job("ig", 100, 1000), 15 if name == "gb3" else 3
    if name in ("xgb6", "xgb10", "lgb255", "cat6"):
        yield "Loading the model file", Job("load", 0, 1), 1


def curves_of(
    workload: workloads.Workload, folder: Path, jobs: list[Job], quick: bool
) -> dict[str, timing.Curve]:
    """Every peer's times for some jobs that share a method and a background."""
    method, most = jobs[0].method, max(job.rows for job in jobs)
    if method == "load":
        load = peers.loader(workload, folder)
        return {"library": timing.Curve(seconds={1: ours.median_seconds(load)})} if load else {}
    timed = checked = dataclasses.replace(
        workload, background=workload.background[: jobs[0].background]
    )
    if method == "ig":
        # treeig has another rule for ties, so it is checked on rows that have none.
        rng = np.random.default_rng(0)
        rows, baselines = (
            np.float32(it + rng.uniform(0.01, 0.1, it.shape)).astype(float)
            for it in (timed.rows[:100], timed.background)
        )
        checked = dataclasses.replace(timed, rows=rows, background=baselines)
    wanted = ours.explainer(workload.model, method, checked.background)(
        checked.rows[: timing.CHECKED_ROWS]
    )
    curves: dict[str, timing.Curve] = {}
    for name, peer in peers.PEERS.items():
        ladder, cap, patience = timing.LADDER, 0.2 if quick else 0.7, 15 if quick else 60.0
        if name == "woodelf":
            best = min(
                (curve.estimate(most, False)[0] for curve in curves.values()), default=np.inf
            )
            ladder, cap, patience = (
                timing.WOODELF_LADDER,
                4,
                min(patience if quick else 240, best + 1),
            )
        builds = [partial(peer, it, folder, method, it.background) for it in (checked, timed)]
        if curve := timing.measure(
            builds, wanted, [rows for rows in ladder if rows <= most], cap, patience
        ):
            curves[name] = curve
    return curves


def race(name: str, options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    fit = f"import workloads; workloads.load({name!r}, {options.seed})"
    subprocess.run(
        [sys.executable, "-c", fit], cwd=Path(__file__).parent, env=EVERY_CORE, check=True
    )
    workload, folder = workloads.load(name, options.seed)
    chosen = [
        entry
        for entry in jobs_of(name)
        if entry[1].method in options.methods and (entry[1].rows <= 1000 or not options.quick)
    ]
    for _, group in itertools.groupby(chosen, lambda entry: entry[1][:2]):
        entries = list(group)
        jobs = [job for _, job, _ in entries]
        curves = curves_of(workload, folder, jobs, options.quick)
        for (title, job, floor), rust in zip(entries, ours.through_rust(folder, jobs), strict=True):
            times = {
                LIBRARIES[workload.library] if peer == "library" else peer: curve.estimate(
                    job.rows, job.cold
                )
                for peer, curve in curves.items()
            }
            peer, (seconds, mark) = min(
                times.items(), key=lambda entry: entry[1], default=("", (np.inf, ""))
            )
            yield {
                "workload": name,
                "job": title,
                "floor": floor,
                "peer": peer if seconds < np.inf else None,
                "peer_time": 1e6 * seconds / job.rows,
                "mark": mark,
                "peers": {
                    peer: f"{mark}{1e6 * seconds / job.rows:.4g}"
                    for peer, (seconds, mark) in times.items()
                    if seconds < np.inf
                },
                "rust": rust["median"],
                "python": ours.through_python(workload, folder, job),
                "left_out": [
                    f"{peer} {curve.fault}" for peer, curve in curves.items() if curve.fault
                ],
            }


def describe(result: dict[str, Any]) -> str:
    def number(value: float) -> str:
        return f"{value:,.0f}" if value >= 100 else f"{value:.{1 if value >= 10 else 2}f}"

    def ratio(side: str) -> str:
        times = result["peer_time"] / result[side]
        text = f"{times:.{0 if times >= 20 else 1}f}x"
        return "" if result["peer"] is None else f"**{text}**" if times < result["floor"] else text

    peer = (
        f"{result['peer']} {result['mark']}{number(result['peer_time'])}"
        if result["peer"]
        else "none"
    )
    cells = [
        result["workload"],
        result["job"],
        peer,
        number(result["rust"]),
        ratio("rust"),
        ratio("python"),
        f"{result['floor']}x",
        "; ".join(result["left_out"]),
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--quick", action="store_true", help="two workloads, small jobs and short caps"
    )
    parser.add_argument(
        "--seed", type=int, default=0, help="of the data, and of the other workloads' shapes"
    )
    parser.add_argument("--workloads", nargs="+", choices=workloads.ALL)
    methods = ["path", "interventional", "interactions", "ig", "load"]
    parser.add_argument("--methods", nargs="+", choices=methods, default=methods)
    options = parser.parse_args()

    packages = [
        "shap",
        "shapiq",
        "woodelf-explainer",
        "treeig",
        "lightgbm",
        "catboost",
        "scikit-learn",
    ]
    print(
        *(f"{name} {importlib.metadata.version(name)}" for name in packages),
        f"xgboost {sys.modules['xgboost'].__version__}",
        sep=", ",
    )
    print(
        "Microseconds a row. ~ is extrapolated, > is a call that was stopped, and bold is below the floor.\n"
    )
    print(
        "| Workload | Job | Fastest peer | Ours | Ratio, Rust | Ratio, Python | Floor | Left out |\n|---|---|---|--:|--:|--:|--:|---|"
    )
    results = []
    for name in options.workloads or (["gb3", "xgb6"] if options.quick else workloads.ALL):
        for result in race(name, options):
            print(describe(result), flush=True)
            results.append(result)
    (workloads.ROOT / "target/race/results.json").write_text(json.dumps(results, indent=1))
    chart.draw(results, workloads.ROOT / "target/race/race.svg")
    print(
        "\nEvery peer's time is in target/race/results.json, and a chart in target/race/race.svg."
    )


if __name__ == "__main__":
    main()
