"""Our times and the peers', joined into one line for each cell and way of running it."""

from __future__ import annotations

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cells import Cell, floor_of
from journal import Journal
from stopwatch import Side, sides
from timing import Estimate, PeerTimes


@dataclass
class Result:
    """Times are microseconds a row."""

    cell: Cell
    side: Side
    #: None if it was skipped.
    time: float | None
    #: The share of the trees that were timed, from which the time is scaled.
    share_timed: float | None
    skipped: str
    #: Fastest first.
    peers: list[Estimate]
    left_out: list[str]
    predict: Estimate | None

    def per_row(self, estimate: Estimate) -> float:
        return 1e6 * estimate.seconds / self.cell.job.rows

    @property
    def floor(self) -> float | None:
        return floor_of(self.cell)

    @property
    def speedup(self) -> float | None:
        return self.per_row(self.peers[0]) / self.time if self.time and self.peers else None

    @property
    def times_predict(self) -> float | None:
        if self.time is None or self.predict is None or self.cell.job.method == "load":
            return None
        return self.time / self.per_row(self.predict)

    @property
    def is_lower_bound(self) -> bool:
        """Whether the true speedup is greater, because the peer was cut short."""
        return self.peers[0].basis == "at least"

    @property
    def misses_floor(self) -> bool:
        return bool(self.floor and self.speedup and self.speedup < self.floor)


def results_of(cell: Cell, peer_times: PeerTimes, our_times: Journal) -> Iterator[Result]:
    for side in sides(our_times):
        if entry := our_times.get(side.key(cell)):
            yield Result(
                cell=cell,
                side=side,
                time=entry.get("median"),
                share_timed=entry.get("share"),
                skipped=entry.get("skipped", ""),
                peers=peer_times.all(cell),
                left_out=peer_times.faults(cell),
                predict=peer_times.predict(cell),
            )


def rounded(value: float | None) -> str:
    """Three significant digits."""
    return "" if value is None else f"{float(f'{value:.3g}'):.12g}"


def as_record(result: Result) -> dict[str, object]:
    job = result.cell.job
    fastest = result.peers[0] if result.peers else None
    return {
        "workload": result.cell.workload,
        "method": job.method,
        "background": job.background,
        "rows": job.rows,
        "cold": int(job.cold),
        "interface": result.side.interface,
        "simd": result.side.simd,
        "us_a_row": rounded(result.time),
        "share_timed": rounded(result.share_timed),
        "skipped": result.skipped.split(";")[0],
        "peer": fastest and fastest.peer,
        "peer_us_a_row": fastest and rounded(result.per_row(fastest)),
        "peer_basis": fastest and fastest.basis,
        "speedup": rounded(result.speedup),
        "floor": rounded(result.floor),
        "times_predict": rounded(result.times_predict),
        "peers_left_out": "; ".join(result.left_out),
    }


def write_csv(results: list[Result], path: Path) -> None:
    records = [as_record(result) for result in results]
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(records[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(records)
