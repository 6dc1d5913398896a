"""Times the peers, each in a process of its own, since they can crash or take hours.

A peer climbs a ladder of sizes until it is slow, and larger jobs are extrapolated from its last two
steps. Most peers' time is proportional to the rows, so those are their ladder. woodelf's is not,
so it does each job's own rows and background on ever more of the trees.
"""

from __future__ import annotations

import dataclasses
import gc
import math
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import numpy as np
import ours
import peers
import workloads
from cells import Cell, Job, floor_of
from journal import Journal
from workloads import Workload

ROW_LADDER = [1, 4, 16, 100, 300, 1000, 10_000, 100_000]
#: Peers that compare each row with each background row are timed on these, and extrapolated.
FEW_REFERENCES = 1
MANY_REFERENCES = 100
CHECKED_ROWS = 3
#: Several peers work in single precision.
TOLERANCE = 2e-3
#: The seconds after which a peer climbs no further, and after which its process is stopped. All
#: are multiplied by `--patience`.
ROW_CAP = 0.12
GRID_TREE_CAP = 0.5
FLOOR_TREE_CAP = 1.5
STOP = 18.0
#: woodelf's fixed cost keeps it from winning a job that another peer does in fewer seconds.
WOODELF_LEAST = 0.2

#: A size, the seconds of construction, and the seconds of a call.
Step = tuple[int, float, float]


class Estimate(NamedTuple):
    """A peer's seconds for a job. They are "measured", "extrapolated" or "at least"."""

    seconds: float
    basis: str
    peer: str


class Disqualified(Exception):
    """The peer does not give our values."""


def check(peer: peers.Peer, workload: Workload, method: str) -> bool:
    """Whether the peer does this job at all. Raises if it does it differently."""
    rows = workload.rows[:CHECKED_ROWS]
    background = workload.background[:CHECKED_ROWS]
    if method.startswith("ig"):
        # treeig has another rule for ties, so it is checked on rows that have none.
        rng = np.random.default_rng(0)
        rows = np.float32(rows + rng.uniform(0.01, 0.1, rows.shape)).astype(float)
        background = np.float32(background + rng.uniform(0.01, 0.1, background.shape)).astype(float)
    run = peer(dataclasses.replace(workload, rows=rows, background=background), method)
    if run is None or method in ("load", "predict"):
        return run is not None
    found = np.squeeze(run(CHECKED_ROWS)[1]())
    wanted = np.squeeze(ours.as_array(ours.explainer(workload.model, method, background)(rows)))
    if found.shape != wanted.shape:
        raise Disqualified("gives only some outputs")
    if not np.abs(found - wanted).max() <= TOLERANCE * np.abs(wanted).max():
        raise Disqualified("gives other values")
    return True


def construct(peer: peers.Peer, workload: Workload, method: str) -> tuple[peers.Run, float]:
    start = time.perf_counter()
    run = peer(workload, method)
    assert run is not None, "it was checked"
    return run, time.perf_counter() - start


def climb_rows(peer: peers.Peer, workload: Workload, method: str, cap: float) -> Iterator[Step]:
    if not check(peer, workload, method):
        return
    run, construction = construct(peer, workload, method)
    if workload.library == "catboost" and peer is peers.own_library and method == "path":
        # CatBoost changes to a much faster method only for larger batches.
        cap *= 10
    fixed = math.inf
    for rows in [1] if method == "load" else ROW_LADDER:
        if rows > len(workload.rows):
            return
        times = [run(rows)[0]]
        while sum(times) < 0.04 or (len(times) < 2 and (rows == 1 or times[0] < 0.1)):
            times.append(run(rows)[0])
        yield rows, construction, statistics.median_low(times)
        fixed = min(fixed, *times)
        if min(times) - fixed > cap:
            return


def climb_trees(workload: Workload, job: Job, cap: float, to_beat: float) -> Iterator[Step]:
    if not check(peers.woodelf_peer, workloads.thinned(workload, 1), job.method):
        return
    # This marks when the first tree was begun, in case that is never finished.
    yield 0, 0.0, 0.0
    n_trees = workloads.count_trees(workload)
    count = 1
    previous = math.inf
    while True:
        run, construction = construct(
            peers.woodelf_peer, workloads.thinned(workload, count), job.method
        )
        seconds = run(job.rows)[0]
        yield count, construction, seconds
        # The first steps include warming up, so two that took about as long give no slope.
        if count == n_trees or seconds > to_beat or seconds > max(cap, 1.5 * previous):
            return
        previous = seconds
        is_affordable = count > 1 and seconds * n_trees / count < 5 * cap
        count = n_trees if is_affordable else min(n_trees, (4 if 4 * seconds < cap else 2) * count)


def in_own_process(climb: Callable[[], Iterator[Step]], patience: float) -> dict[str, Any]:
    """The steps that were finished, and any fault. A peer that lacks the job has neither."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=send_steps, args=(climb, sender))
    child.start()
    sender.close()
    curve: dict[str, Any] = {"steps": []}
    latest = time.monotonic()
    deadline = latest + patience
    try:
        while receiver.poll(max(0, deadline - time.monotonic())):
            message = receiver.recv()
            if isinstance(message, dict):
                return curve | message
            curve["steps"].append(message)
            latest = time.monotonic()
        if curve["steps"]:
            return curve | {"stopped after": deadline - latest}
        return curve | {"fault": f"no result in {patience:.0f} s"}
    except EOFError:
        return curve | {"fault": "crashed"}
    finally:
        child.kill()
        child.join()


def send_steps(climb: Callable[[], Iterator[Step]], parent: Connection) -> None:
    # A collection would touch, and so copy, every object of the parent's.
    gc.freeze()
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    try:
        for step in climb():
            parent.send(step)
        parent.send({})
    except Disqualified as fault:
        parent.send({"fault": str(fault)})
    except Exception as error:
        parent.send({"fault": f"fails with {type(error).__name__}"})


def read_off(curve: dict[str, Any], size: int, cold: bool, peer: str) -> Estimate | None:
    """A peer's time at one size. Steps that it finished count even if a later one failed."""
    seconds = {at: call + construction * cold for at, construction, call in curve["steps"]}
    if not seconds:
        return None
    if size in seconds:
        return Estimate(seconds[size], "measured", peer)
    if list(seconds) == [0]:
        stopped = curve.get("stopped after")
        return Estimate(size * stopped, "at least", peer) if stopped else None
    (small, short), (large, long) = [(0, 0.0), *seconds.items()][-2:]
    slope = max(long - short, 0) / (large - small)
    return Estimate(long + slope * (size - large), "extrapolated", peer)


class PeerTimes:
    """The peers' times, read from a journal and added to it."""

    def __init__(self, journal: Journal) -> None:
        self.journal = journal

    @staticmethod
    def backgrounds(job: Job) -> list[int]:
        is_large = job.background > MANY_REFERENCES
        return [FEW_REFERENCES, MANY_REFERENCES] if is_large else [job.background]

    def missing(
        self, cell: Cell, load: Callable[[str], Workload], patience: float
    ) -> Iterator[Callable[[], None]]:
        """The measurements that a cell still needs, to be called in order."""
        job = cell.job

        def against(background: int) -> Workload:
            workload = load(cell.workload)
            return dataclasses.replace(workload, background=workload.background[:background])

        def measure(key: str, climb: Callable[[], Iterator[Step]]) -> None:
            if key.endswith("treeig"):
                peers.compile_treeig(job.method)
            self.journal.record(key, in_own_process(climb, STOP * patience))

        wanted = [("predict", 0, "library")]
        for background in self.backgrounds(job):
            wanted += [(job.method, background, name) for name in peers.BY_METHOD[job.method]]
        for method, background, name in wanted:
            if (key := f"{cell.workload} {method}:{background} {name}") not in self.journal:
                arguments = peers.PEERS[name], against(background), method, ROW_CAP * patience
                yield partial(measure, key, partial(climb_rows, *arguments))

        if job.method not in peers.WOODELF_METHODS or f"{cell} woodelf" in self.journal:
            return
        to_beat = min((it.seconds for it in self.by_rows(cell)), default=math.inf)
        if to_beat > WOODELF_LEAST and not ours.is_too_large(load(cell.workload), job):
            cap = patience * (FLOOR_TREE_CAP if floor_of(cell) else GRID_TREE_CAP)
            workload = against(job.background)
            self.journal.record(f"{cell.model} trees", workloads.count_trees(workload))
            climb = partial(climb_trees, workload, job, cap, to_beat)
            yield partial(measure, f"{cell} woodelf", climb)

    def curve(self, key: str) -> dict[str, Any]:
        return dict(self.journal.get(key, {"steps": []}))

    def by_rows(self, cell: Cell) -> Iterator[Estimate]:
        job = cell.job
        for name in peers.BY_METHOD[job.method]:
            found = [
                read_off(
                    self.curve(f"{cell.workload} {job.method}:{background} {name}"),
                    job.rows,
                    job.cold,
                    name,
                )
                for background in self.backgrounds(job)
            ]
            match found:
                case [Estimate() as only]:
                    yield only
                case [Estimate() as few, Estimate() as many]:
                    slope = max(many.seconds - few.seconds, 0) / (MANY_REFERENCES - FEW_REFERENCES)
                    seconds = many.seconds + slope * (job.background - MANY_REFERENCES)
                    yield Estimate(seconds, "extrapolated", name)

    def all(self, cell: Cell) -> list[Estimate]:
        """The peers that do a cell's job, fastest first."""
        n_trees = self.journal.get(f"{cell.model} trees", 0)
        woodelf = read_off(self.curve(f"{cell} woodelf"), n_trees, cell.job.cold, "woodelf")
        return sorted([*self.by_rows(cell), *([woodelf] if woodelf else [])])

    def faults(self, cell: Cell) -> list[str]:
        """Why peers that offer a cell's job are left out of it."""
        prefix = f"{cell.workload} {cell.job.method}:{self.backgrounds(cell.job)[-1]}"
        curves = {name: self.curve(f"{prefix} {name}") for name in peers.BY_METHOD[cell.job.method]}
        curves["woodelf"] = self.curve(f"{cell} woodelf")
        return [
            f"{name} {curve['fault']}"
            for name, curve in curves.items()
            if "fault" in curve and not any(size for size, _, _ in curve["steps"])
        ]

    def predict(self, cell: Cell) -> Estimate | None:
        """The training library's own prediction of as many rows."""
        curve = self.curve(f"{cell.workload} predict:0 library")
        return read_off(curve, cell.job.rows, False, "library")
