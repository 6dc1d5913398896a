"""Times this project, through Rust and through Python. Times are microseconds a row.

Each interface and vector width has a process of its own, which is stopped if a job takes too long.
"""

from __future__ import annotations

import functools
import itertools
import json
import math
import multiprocessing
import os
import select
import statistics
import subprocess
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import treeshap_rs
from cells import Job
from treeshap_rs import _native, _sources
from workloads import ROOT, Workload

#: The most numbers in a result.
MOST_NUMBERS = 1 << 27
#: As in `jobs.rs`.
WARMING_CALLS = 2
SLOW_CALL = 0.3

#: The "median", or why the job was "refused".
Outcome = dict[str, Any]


def is_too_large(workload: Workload, job: Job) -> bool:
    width: int = workload.rows.shape[1]
    per_row = {"interactions": width**2, "order3": math.comb(width, 3)}.get(job.method, 0)
    return job.rows * per_row > MOST_NUMBERS


@functools.cache
def rust_program() -> str:
    command = ["cargo", "bench", "--quiet", "--bench", "jobs", "--no-run", "--message-format=json"]
    messages = map(json.loads, subprocess.check_output(command, cwd=ROOT).splitlines())
    return str([message["executable"] for message in messages if message.get("executable")][-1])


def through_rust(folder: Path, jobs: list[Job], **environment: str) -> list[Outcome]:
    """The median and p99 of each job, however long they take."""
    variables = os.environ | {"RAYON_NUM_THREADS": "1"} | environment
    lines = subprocess.check_output([rust_program(), folder, *map(str, jobs)], env=variables)
    return [json.loads(line) for line in lines.splitlines()]


def explainer(model: Any, method: str, background: Any) -> Callable[[Any], Any]:
    """A function from rows to their values."""
    data = background if len(background) else None
    scale: Any = "raw"
    if method.endswith(("probability", "loss")):
        scale = method.removeprefix("ig-")
    explain: Callable[..., Any]
    if method.startswith("ig"):
        explain = treeshap_rs.TreeIG(model, data, scale=scale, n_jobs=1).attribute
    elif method == "order3":
        interactions = treeshap_rs.TreeExplainer(model, data, n_jobs=1).interactions
        return functools.partial(interactions, order=3)
    elif method == "rescaled":
        explain = treeshap_rs.TreeExplainer(model, data, "probability", n_jobs=1).shap_values
    else:
        shap = treeshap_rs.TreeExplainer(model, data, scale=scale, n_jobs=1)
        explain = shap.shap_interaction_values if method == "interactions" else shap.shap_values
    if scale == "loss":
        return lambda rows: explain(rows, np.arange(len(rows)) % 2)
    return explain


def as_array(found: Any) -> Any:
    """What an `explainer` gives, in a form that a peer's values can be compared with."""
    if not isinstance(found, treeshap_rs.Interactions):
        return found
    position = {name: at for at, name in enumerate(found.feature_names)}
    rows = [{tuple(map(position.get, names)): it for names, it in row.items()} for row in found]
    return as_cubes(rows, len(position))


def as_cubes(rows: list[dict[Any, float]], width: int) -> Any:
    """A cell for each row's sets of up to three positions. A smaller set repeats its last."""
    cubes = np.zeros((len(rows), width, width, width))
    for cube, row in zip(cubes, rows, strict=True):
        for features, value in row.items():
            if features:
                cube[(*features, features[-1], features[-1])[:3]] = value
    return cubes


def load_model(path: Path) -> object:
    """Reads a model without building an explainer, for which the package has no public name."""
    return _native.Model(_sources.source_of(path))


def median_seconds(call: Callable[[], object], window: float = 0.5) -> float:
    """Over calls that fill the window: at least three, unless they are slow."""
    times: list[float] = []
    started = time.perf_counter()
    while time.perf_counter() - started < window * (4 if len(times) < 3 else 1):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median_low(times)


def through_python(workload: Workload, job: Job, window: float = 0.5) -> float:
    if job.method == "load":
        return 1e6 * median_seconds(lambda: load_model(workload.model_file), window)
    starts = range(0, len(workload.rows) - job.rows + 1, job.rows)
    batches = itertools.cycle([workload.rows[start:][: job.rows] for start in starts[:5000]])

    def construct() -> Callable[[Any], Any]:
        return explainer(workload.model, job.method, workload.background[: job.background])

    warm = None if job.cold else construct()
    for _ in range(WARMING_CALLS if warm else 0):
        start = time.perf_counter()
        (warm or construct())(next(batches))
        if (seconds := time.perf_counter() - start) > SLOW_CALL:
            return 1e6 * seconds / job.rows
    return 1e6 * median_seconds(lambda: (warm or construct())(next(batches)), window) / job.rows


class RustWorker:
    def __init__(self, workload: Workload, simd: str) -> None:
        self.process: Any = subprocess.Popen(
            [rust_program(), workload.folder, "-"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"RAYON_NUM_THREADS": "1", "TREESHAP_SIMD": simd},
            text=True,
        )

    def time(self, job: Job, window: float, patience: float) -> Outcome | None:
        """None if it ran out of patience, after which the worker must be closed."""
        print(f"{job}:{window}s", file=self.process.stdin, flush=True)
        is_ready = select.select([self.process.stdout], [], [], patience)[0]
        return json.loads(self.process.stdout.readline()) if is_ready else None

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


class PythonWorker:
    """The package picks its vector width on first use, so the parent must never have used it."""

    def __init__(self, workload: Workload, simd: str) -> None:
        context = multiprocessing.get_context("fork")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(workload, simd, theirs), daemon=True)
        self.process.start()
        theirs.close()

    def time(self, job: Job, window: float, patience: float) -> Outcome | None:
        """As for `RustWorker`."""
        self.pipe.send((job, window))
        return self.pipe.recv() if self.pipe.poll(patience) else None

    def close(self) -> None:
        self.process.kill()
        self.process.join()


def serve(workload: Workload, simd: str, parent: Connection) -> None:
    os.environ["TREESHAP_SIMD"] = simd
    while True:
        job, window = parent.recv()
        try:
            parent.send({"median": through_python(workload, job, window)})
        except Exception as error:
            parent.send({"refused": f"{type(error).__name__}: {error}"})
