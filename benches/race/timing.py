"""Times one peer on ever more rows, in a process of its own, since peers can crash or take hours."""

from __future__ import annotations

import multiprocessing
import os
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from peers import Run

LADDER = [1, 3, 10, 30, 100, 300, 1000, 3000, 10_000, 30_000, 100_000]
#: woodelf's cost is mostly fixed, so only large steps show its slope.
WOODELF_LADDER = [1000, 20_000, 100_000]
CHECKED_ROWS = 3
#: Several peers work in single precision.
TOLERANCE = 2e-3

Builds = Sequence[Callable[[], Run | None]]


@dataclass
class Curve:
    """What was measured of a peer."""

    construction: float = 0.0
    #: The seconds for each number of rows.
    seconds: dict[int, float] = field(default_factory=dict)
    #: The rows of a call that was stopped, and how long it had taken.
    stopped: tuple[int, float] | None = None
    #: Why it is out of the race, if it is.
    fault: str | None = None

    def estimate(self, rows: int, cold: bool) -> tuple[float, str]:
        """The seconds for a call, and "" if measured, "~" if extrapolated or ">" if a lower bound."""
        extra, points = self.construction * cold, sorted(self.seconds.items())
        if self.fault or (
            rows < 1000 and rows not in self.seconds and (len(points) < 2 or points[0][0] > rows)
        ):
            return np.inf, ""
        if rows in self.seconds:
            return extra + self.seconds[rows], ""
        if len(points) < 2:
            return (extra + self.stopped[1], ">") if self.stopped else (np.inf, "")
        (few, short), (many, long) = points[-2:]
        return extra + long + max(long - short, 0) / (many - few) * (rows - many), "~"


def measure(
    builds: Builds, wanted: Any, ladder: list[int], cap: float, patience: float
) -> Curve | None:
    """Climbs `ladder` until more rows have added `cap` seconds, and stops any call after `patience`.

    The first of `builds` must give `wanted` on its first rows, and the second is what is timed.
    """
    context, curve = multiprocessing.get_context("fork"), Curve()
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(target=_climb, args=(theirs, builds, wanted, ladder, cap))
    child.start()
    theirs.close()
    try:
        while ours.poll(patience):
            match ours.recv():
                case ("absent", _):
                    return None
                case ("fault", fault):
                    return Curve(fault=fault)
                case ("built", seconds):
                    curve.construction = seconds
                case ("done", _):
                    return curve
                case (rows, seconds):
                    curve.seconds[rows] = seconds
        if not curve.seconds and ladder[0] == 1:
            return Curve(fault=f"takes over {patience:.0f} s for {CHECKED_ROWS} rows")
        curve.stopped = ladder[min(len(curve.seconds), len(ladder) - 1)], patience
        return curve
    except EOFError:
        return Curve(fault="crashed")
    finally:
        child.kill()
        child.join()


def _climb(parent: Connection, builds: Builds, wanted: Any, ladder: list[int], cap: float) -> None:
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    try:
        if (run := builds[0]()) is None:
            return parent.send(("absent", None))
        # woodelf takes as long for three rows as for a thousand, so its first step is its check.
        first, values = run(max(CHECKED_ROWS, ladder[0]))
        found = np.squeeze(values()[:CHECKED_ROWS])
        if found.shape != np.squeeze(wanted).shape:
            return parent.send(("fault", "gives only some outputs"))
        if not np.abs(found - np.squeeze(wanted)).max() <= TOLERANCE * np.abs(wanted).max():
            return parent.send(("fault", "gives other values"))
        start = time.perf_counter()
        run = builds[1]() or run
        parent.send(("built", time.perf_counter() - start))
        fixed = np.inf
        # Where a call has a large fixed cost, small steps would show only noise.
        for rows in ladder[::3] if first > cap and ladder[0] == 1 else ladder:
            times = [first] if rows == ladder[0] > 1 else [run(rows)[0]]
            while sum(times) < 0.1 or (len(times) < 2 and (rows == 1 or times[0] < 0.3)):
                times.append(run(rows)[0])
            parent.send((rows, statistics.median_low(times)))
            fixed = min(fixed, *times)
            if min(times) - fixed > cap:
                break
        parent.send(("done", None))
    except Exception as error:
        parent.send(("fault", f"fails with {type(error).__name__}"))
