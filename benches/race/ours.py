"""Times this project, through Rust and through Python. Times are microseconds a row."""

from __future__ import annotations

import itertools
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import treeshap_rs
from workloads import ROOT, Workload


class Job(NamedTuple):
    """As `jobs.rs` takes it. A cold job counts construction."""

    method: str
    background: int
    rows: int
    cold: bool = False

    def __str__(self) -> str:
        return f"{self.method}:{self.background}:{self.rows}" + ":cold" * self.cold


def through_rust(folder: Path, jobs: list[Job], **environment: str) -> list[dict[str, float]]:
    """The median and p99 of each job."""
    command = ["cargo", "bench", "--quiet", "--bench", "jobs", "--", str(folder), *map(str, jobs)]
    variables = os.environ | {"RAYON_NUM_THREADS": "1"} | environment
    return [
        json.loads(line)
        for line in subprocess.check_output(command, cwd=ROOT, env=variables).splitlines()
    ]


def explainer(model: Any, method: str, background: Any) -> Callable[[Any], Any]:
    if method == "ig":
        return treeshap_rs.TreeIG(model, background, n_jobs=1).attribute
    shap = treeshap_rs.TreeExplainer(model, background if len(background) else None, n_jobs=1)
    return shap.shap_interaction_values if method == "interactions" else shap.shap_values


def median_seconds(call: Callable[[], object]) -> float:
    """Over calls that fill half a second: at least three, unless they are slow."""
    started, times = time.perf_counter(), list[float]()
    while time.perf_counter() - started < (2 if len(times) < 3 else 0.5):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def through_python(workload: Workload, folder: Path, job: Job) -> float:
    if job.method == "load":
        return 1e6 * median_seconds(
            lambda: treeshap_rs._native.Model(
                treeshap_rs._native.read(next(folder.glob("model.*"))), None, None, None
            )
        )
    starts = range(0, len(workload.rows) - job.rows + 1, job.rows)
    batches = itertools.cycle([workload.rows[start:][: job.rows] for start in starts[:5000]])

    def construct() -> Callable[[Any], Any]:
        return explainer(workload.model, job.method, workload.background[: job.background])

    warm = None if job.cold else construct()
    return 1e6 * median_seconds(lambda: (warm or construct())(next(batches))) / job.rows
