"""The race against the fastest peer at each job, one thread each. Start it with `run`.

Its three stages time the peers, time us, and write the report. Every time is saved as it comes, and
a later run adds only what is missing.
"""

from __future__ import annotations

import argparse
import functools
import os
import sys
import time
from pathlib import Path

os.environ.update({f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "NUMBA", "RAYON")})
# Numba's other thread pools do not survive a fork.
os.environ.update(NUMBA_THREADING_LAYER="workqueue")

import cells
import report
import timing
import workloads
from cells import Cell
from journal import Journal
from stopwatch import INTERFACES, Stopwatch

STAGES = ["peers", "ours", "report"]
QUICK_MODELS = ["gb3", "lgb31"]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--quick", action="store_true", help="two models, up to 1,000 rows, and less patience")
    add("--stages", nargs="+", choices=STAGES, default=STAGES)
    add("--parts", nargs="+", choices=cells.PARTS, default=list(cells.PARTS))
    add("--models", nargs="+", choices=workloads.MAIN + workloads.OTHERS)
    add("--methods", nargs="+", choices=[*cells.GRID_METHODS, "load"])
    add("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    add("--seed", type=int, default=0, help="of the data")
    add("--patience", type=float, default=1.0, help="multiplies every limit on a job's time")
    add("--seconds", type=float, default=float("inf"), help="start nothing new after so long")
    add("--peers", type=Path, help="the file of the peers' times, to reuse and add to")
    add("--ours", type=Path, help="the file of our times; by default a new one, not resumed")
    add(
        "--out", type=Path, default=workloads.HOME, help="for race.csv, race.svg and performance.md"
    )
    options = parser.parse_args()
    if options.quick:
        options.models = options.models or QUICK_MODELS
        options.patience /= 3
    options.peers = options.peers or workloads.HOME / f"peers-{options.seed}.jsonl"
    if options.ours is None:
        options.ours = workloads.HOME / "ours.jsonl"
        if "ours" in options.stages:
            options.ours.unlink(missing_ok=True)
    return options


def chosen_cells(options: argparse.Namespace) -> list[Cell]:
    def is_chosen(cell: Cell) -> bool:
        if options.quick and (cell.job.rows > 1000 or cell.job.background > 100):
            return False
        if options.models and cell.model not in options.models:
            return False
        return not options.methods or cell.job.method in options.methods

    in_parts = (cell for part in options.parts for cell in cells.PARTS[part]())
    return list(dict.fromkeys(filter(is_chosen, in_parts)))


def main() -> None:
    options = parse_options()
    chosen = chosen_cells(options)
    load = functools.lru_cache(2)(lambda name: workloads.load(name, options.seed))
    peer_times = timing.PeerTimes(Journal(options.peers))
    our_times = Journal(options.ours)
    deadline = time.monotonic() + options.seconds

    def check_time() -> None:
        if time.monotonic() > deadline:
            sys.exit("Out of time. Run it again to go on.")

    if "peers" in options.stages:
        peer_times.journal.record("versions", report.peer_versions())
        for cell in chosen:
            for measure in peer_times.missing(cell, load, options.patience):
                check_time()
                measure()
    if "ours" in options.stages:
        with Stopwatch(our_times, load, options.patience) as stopwatch:
            for cell in chosen:
                check_time()
                stopwatch.time(cell, options.interfaces)
                print(report.progress(cell, peer_times, our_times), flush=True)
    if "report" in options.stages:
        report.write(chosen, peer_times, our_times, options.out)


if __name__ == "__main__":
    main()
