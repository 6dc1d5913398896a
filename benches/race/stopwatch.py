"""Times our side of each cell in four ways, and keeps each cell's time within bounds."""

from __future__ import annotations

import os
import platform
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import ours
from cells import Cell, Job, floor_of
from journal import Journal
from ours import Outcome, PythonWorker, RustWorker
from workloads import DEPTHS, Workload, count_trees, thinned_on_disk


class Limits(NamedTuple):
    """In seconds: how long to repeat a call, the longest call to plan, and when to stop one."""

    window: float
    call: float
    stop: float


FLOOR_LIMITS = Limits(window=0.15, call=2.0, stop=20.0)
GRID_LIMITS = Limits(window=0.03, call=1.3, stop=3.0)
PROBED_SHARE = 0.02
INTERFACES = ("Rust", "Python")
SIMD_NAMES = {"avx2": "AVX2", "avx512": "AVX-512", "neon": "NEON"}


class Side(NamedTuple):
    """One way of running a job."""

    interface: str
    simd: str

    def __str__(self) -> str:
        return f"{self.interface} with {SIMD_NAMES.get(self.simd, self.simd)}"

    def key(self, cell: Cell) -> str:
        return f"{cell} {self.interface} {self.simd}"


def sides(journal: Journal, interfaces: Sequence[str] = INTERFACES) -> list[Side]:
    """The narrower vectors come first, so that the slowest side decides what is affordable."""
    levels = journal["machine"]["simd"] if "machine" in journal else []
    return [Side(interface, simd) for interface in interfaces for simd in levels]


def describe_machine(workload: Workload) -> dict[str, object]:
    (probe,) = ours.through_rust(workload.folder, [Job("predict", 0, 1)], TREESHAP_SIMD="widest")
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    return {
        "processor": names[0] if names else platform.processor(),
        "cores": os.cpu_count(),
        "rust": subprocess.check_output(["rustc", "--version"], text=True).split()[1],
        "simd": ["avx2", "avx512"] if probe["simd"] == "avx512" else [probe["simd"]],
    }


class Stopwatch:
    """Adds cells to a journal.

    An entry has the "median" and the "share" of the trees that were timed, or why it was "skipped".
    """

    def __init__(self, journal: Journal, load: Callable[[str], Workload], patience: float) -> None:
        self.journal = journal
        self.load = load
        self.patience = patience
        self.workers: dict[Side, RustWorker | PythonWorker] = {}
        #: The workers' workload, and their share of its trees.
        self.serving = "", 1.0

    def __enter__(self) -> Stopwatch:
        return self

    def __exit__(self, *_: object) -> None:
        self.close_workers()

    def close_workers(self) -> None:
        while self.workers:
            self.workers.popitem()[1].close()

    def time(self, cell: Cell, interfaces: Sequence[str]) -> None:
        if "machine" not in self.journal:
            self.journal.record("machine", describe_machine(self.load(cell.workload)))
        limits = FLOOR_LIMITS if floor_of(cell) else GRID_LIMITS
        limits = Limits(*(seconds * self.patience for seconds in limits))
        if cell.job.rows <= 16:
            # Small calls take a while to fill the explainer's tables, which a service does once.
            limits = limits._replace(window=3 * limits.window)
        first, *rest = sides(self.journal, interfaces)
        if first.key(cell) not in self.journal:
            self.journal.record(first.key(cell), self.time_first(first, cell, limits))
        lead = self.journal[first.key(cell)]
        for side in rest:
            if side.key(cell) in self.journal:
                continue
            entry = lead
            if "median" in lead:
                # The first side finished, so this one is given the time to finish too.
                patient = limits._replace(stop=3 * limits.stop)
                entry = self.run(side, cell, lead["share"], patient)
            self.journal.record(side.key(cell), entry)

    def time_first(self, side: Side, cell: Cell, limits: Limits) -> Outcome:
        job = cell.job
        if ours.is_too_large(self.load(cell.workload), job):
            return {"skipped": "the result is too large"}
        if not floor_of(cell):
            if self.predict_seconds(side, cell) > limits.call:
                return {"skipped": "predicted to take too long"}
            return self.run(side, cell, 1.0, limits)
        if job.rows < 1000 or cell.model not in DEPTHS["deep"]:
            return self.run(side, cell, 1.0, limits)
        # A slow job with a floor is timed on some of the trees, as woodelf is.
        probe = self.run(side, cell, PROBED_SHARE, limits._replace(window=0.01))
        if "median" not in probe:
            return probe
        affordable = 1e6 * limits.call / (probe["median"] * job.rows)
        if affordable < 2 * PROBED_SHARE:
            return probe
        return self.run(side, cell, 1.0 if affordable > 0.7 else round(affordable, 2), limits)

    def predict_seconds(self, side: Side, cell: Cell) -> float:
        """An optimistic guess, from the next smaller batch and the next smaller background."""
        job = cell.job
        seconds = 0.0
        for smaller in cell.next_smaller():
            entry = self.journal.get(side.key(smaller), {"median": 0.0})
            if "median" not in entry:
                return float("inf") if "too long" in entry["skipped"] else 0.0
            # A row costs far less in a full batch than in a small one.
            discount = 1 if smaller.job.rows >= min(job.rows, 1000) else 8
            seconds = max(seconds, entry["median"] * job.rows / 1e6 / discount)
        return seconds

    def run(self, side: Side, cell: Cell, share: float, limits: Limits) -> Outcome:
        if (cell.workload, share) != self.serving:
            self.close_workers()
            self.serving = cell.workload, share
        whole = self.load(cell.workload)
        n_trees = round(share * count_trees(whole))
        if side not in self.workers:
            kind = RustWorker if side.interface == "Rust" else PythonWorker
            self.workers[side] = kind(thinned_on_disk(whole, n_trees), side.simd)
        outcome = self.workers[side].time(cell.job, limits.window, limits.stop)
        if outcome is None:
            self.workers.pop(side).close()
            return {"skipped": f"took too long: stopped after {limits.stop:.1f} s"}
        if "refused" in outcome:
            return {"skipped": f"refused: {outcome['refused']}"}
        return {"median": outcome["median"] * count_trees(whole) / n_trees, "share": share}
