"""What the race times: the jobs that have a floor, the grid, and other kinds of model."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import workloads


class Job(NamedTuple):
    """As `jobs.rs` takes it. A cold job counts construction."""

    method: str
    background: int
    rows: int
    cold: bool = False

    def __str__(self) -> str:
        return f"{self.method}:{self.background}:{self.rows}" + ":cold" * self.cold


class Cell(NamedTuple):
    """A job on one model."""

    model: str
    job: Job

    @property
    def workload(self) -> str:
        return self.model + workloads.BINARY * (self.job.method in SCALED)

    def __str__(self) -> str:
        return f"{self.model} {self.job}"

    def next_smaller(self) -> Iterator[Cell]:
        """Its neighbours in the grid with fewer rows, and with fewer background rows."""
        job = self.job
        if fewer := [rows for rows in GRID_ROWS if rows < job.rows]:
            yield Cell(self.model, job._replace(rows=fewer[-1]))
        if fewer := [rows for rows in GRID_BACKGROUNDS if rows < job.background]:
            yield Cell(self.model, job._replace(background=fewer[-1]))


class Floor(NamedTuple):
    """The least speedup over the fastest peer that a job should reach, by the depth of the trees."""

    title: str
    shallow: float
    default: float
    deep: float


#: The methods that explain a classifier's probability or loss.
SCALED = ["rescaled", "probability", "loss", "ig-probability", "ig-loss"]
FLOORS = {
    Job("path", 0, 1): Floor("Path-dependent, one row", 12, 10, 6),
    Job("path", 0, 1000): Floor("Path-dependent", 30, 20, 15),
    Job("path", 0, 100_000, True): Floor("Path-dependent, 100,000 rows, cold", 10, 8, 8),
    Job("interventional", 1, 1000): Floor("One background row", 8, 6, 4),
    Job("interventional", 100, 1): Floor("100 background rows, one row", 30, 20, 6),
    Job("interventional", 100, 1000): Floor("100 background rows", 150, 100, 15),
    Job("interventional", 1000, 100_000, True): Floor(
        "1,000 background rows, 100,000 rows, cold", 10, 8, 4
    ),
    Job("interventional", 200_000, 5000, True): Floor(
        "200,000 background rows, 5,000 rows, cold", 8, 8, 4
    ),
    Job("rescaled", 100, 1000): Floor("Rescaled probability, 100 background rows", 15, 15, 5),
    Job("interactions", 0, 1000): Floor("Interactions, path-dependent", 15, 15, 15),
    Job("interactions", 1000, 5000, True): Floor(
        "Interactions, 1,000 background rows, 5,000 rows, cold", 10, 10, 2
    ),
    Job("order3", 0, 1000): Floor("Interactions of order 3, path-dependent", 10, 10, 10),
    Job("order3", 100, 1000): Floor("Interactions of order 3, 100 background rows", 10, 10, 10),
    Job("ig", 1, 1000): Floor("TreeIG, one baseline", 8, 7, 5),
    Job("ig", 100, 1000): Floor("TreeIG, 100 baselines", 8, 7, 5),
    Job("path", 0, 100, True): Floor("A first call, on 100 rows", 1.5, 1.5, 1.5),
    Job("load", 0, 1): Floor("Loading the model file", 1, 1, 1),
}

GRID_MODELS = ["gb3", "xgb6", "lgb31", "lgb255"]
GRID_ROWS = [1, 16, 1000, 100_000]
GRID_BACKGROUNDS = [1, 100, 10_000]
GRID_METHODS = {
    "path": [0],
    "interventional": GRID_BACKGROUNDS,
    "interactions": [0, *GRID_BACKGROUNDS],
    "order3": [0, *GRID_BACKGROUNDS],
    "ig": GRID_BACKGROUNDS,
} | dict.fromkeys(SCALED, GRID_BACKGROUNDS)

OTHER_JOBS = [
    Job("path", 0, 1000),
    Job("interventional", 100, 1000),
    Job("interactions", 0, 1000),
    Job("ig", 1, 1000),
]


def floor_of(cell: Cell) -> float | None:
    for depth, models in workloads.DEPTHS.items():
        if cell.model in models and cell.job in FLOORS:
            return float(getattr(FLOORS[cell.job], depth))
    return None


def floors() -> Iterator[Cell]:
    for model, job in itertools.product(workloads.MAIN, FLOORS):
        if job.method not in SCALED or model in workloads.BOOSTED:
            yield Cell(model, job)


def grid() -> Iterator[Cell]:
    for model, (method, backgrounds) in itertools.product(GRID_MODELS, GRID_METHODS.items()):
        for background, rows in itertools.product(backgrounds, GRID_ROWS):
            yield Cell(model, Job(method, background, rows))


def others() -> Iterator[Cell]:
    for model, job in itertools.product(workloads.OTHERS, OTHER_JOBS):
        # Those matrices would take 32 GB.
        if (model, job.method) != ("wide2000", "interactions"):
            yield Cell(model, job)


PARTS = {"floors": floors, "grid": grid, "others": others}
