"""Partial dependence against woodelf's, and the times of ICE, drift and importance. Start it with `run`.

All is on one thread, and counts the construction of the explainer. The command also reads its files.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import os
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

os.environ.update(OMP_NUM_THREADS="1", RAYON_NUM_THREADS="1")

import pandas as pd
import treeshap_rs
import woodelf.pdp
import workloads
from ours import median_seconds
from workloads import ROOT, Workload

#: woodelf's time grows too fast with depth for the others.
PEER_MODELS = ["gb3", "xgb6", "lgb31"]
MODELS = [*PEER_MODELS, "lgb255"]
FEATURE = 0


def python_jobs(workload: Workload, n_rows: int) -> dict[str, Callable[[], object]]:
    before = workload.background[:n_rows]
    after = workload.rows[:n_rows]
    explainer = partial(treeshap_rs.TreeExplainer, workload.model, n_jobs=1)
    return {
        "All curves": lambda: explainer(before).partial_dependence(),
        "A pair": lambda: explainer(before).partial_dependence((FEATURE, FEATURE + 1)),
        "ICE": lambda: explainer().ice(after, FEATURE),
        "Drift": lambda: explainer().drift(before, after),
        "Importance": lambda: explainer().importance(after),
    }


def command_jobs(workload: Workload, n_rows: int, folder: Path) -> dict[str, Callable[[], object]]:
    before = folder / "before.parquet"
    after = folder / "after.parquet"
    as_frame(workload.background[:n_rows]).to_parquet(before)
    as_frame(workload.rows[:n_rows]).to_parquet(after)

    def job(name: str, *arguments: Any) -> Callable[[], object]:
        command = [ROOT / "target/release/treeshap", name, workload.model_file, *arguments]
        command += ["--output", folder / "out.parquet"]
        return partial(subprocess.run, list(map(str, command)), check=True, capture_output=True)

    return {
        "All curves": job("partial-dependence", before),
        "A pair": job("partial-dependence", before, "--feature", FEATURE, "--with", FEATURE + 1),
        "ICE": job("ice", after, "--feature", FEATURE),
        "Drift": job("drift", before, after),
        "Importance": job("importance", after),
    }


def as_frame(rows: Any) -> pd.DataFrame:
    return pd.DataFrame(rows).add_prefix("f")


def peer_seconds(workload: Workload, n_rows: int) -> float:
    rows = as_frame(workload.background[:n_rows])
    call = partial(woodelf.pdp.woodelf_pdp, workload.model, rows, full_pdp=True, verbose=False)
    with contextlib.redirect_stderr(io.StringIO()), contextlib.redirect_stdout(io.StringIO()):
        return median_seconds(call)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--rows", nargs="+", type=int, default=[1, 1000, 20_000])
    options = parser.parse_args()
    print("Milliseconds through Python; through the command.\n")
    print(
        "| Model | Rows | All curves | A pair | ICE | Drift | Importance | woodelf | Times faster |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    for name in options.models:
        workload = workloads.load(name)
        for n_rows in options.rows:
            python = {
                job: median_seconds(it, 0.1) for job, it in python_jobs(workload, n_rows).items()
            }
            with tempfile.TemporaryDirectory() as folder:
                jobs = command_jobs(workload, n_rows, Path(folder))
                command = {job: median_seconds(call, 0.1) for job, call in jobs.items()}
            cells = [f"{1e3 * python[job]:,.0f}; {1e3 * command[job]:,.0f}" for job in python]
            peer = ["", ""]
            if name in PEER_MODELS and n_rows > 1:
                seconds = peer_seconds(workload, n_rows)
                peer = [f"{1e3 * seconds:,.0f}", f"{seconds / python['All curves']:,.0f}"]
            print(f"| `{name}` | {n_rows:,} | {' | '.join(cells + peer)} |", flush=True)


if __name__ == "__main__":
    main()
