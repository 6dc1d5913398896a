"""Counterfactuals against treecf's exact search, one thread each. Start it with `run`.

Both get the same model, rows, free features and costs, and neither is charged for reading the model.
A row that treecf does not prove in its time counts as that time, so a ratio is then a lower bound.
"""

from __future__ import annotations

import argparse
import os
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

os.environ.update(OMP_NUM_THREADS="1", RAYON_NUM_THREADS="1")

import numpy as np
import treecf
import treeshap_rs
import workloads
import xgboost

CUTOFF = 0.3
T = TypeVar("T")


class Contest(NamedTuple):
    trees: int
    depth: int
    features: int
    free: int


CONTESTS = [
    Contest(trees=100, depth=4, features=12, free=12),
    Contest(trees=300, depth=6, features=50, free=5),
    Contest(trees=300, depth=6, features=20, free=20),
    Contest(trees=300, depth=6, features=50, free=50),
]


def timed(call: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def their_answer(peer: Any, row: Any, seconds: float) -> tuple[float | None, float]:
    """The proved cost, if any, and the quicker of its times with and without a warm start."""
    target = treecf.Target.probability(range=(0.0, CUTOFF))
    search = partial(peer.explain, row, target, backend="exact", search="refine", seed=0)
    cost = None
    quickest = seconds
    for warm_start in (True, False):
        found, took = timed(partial(search, time_budget_s=quickest, warm_start=warm_start))
        if found.proof in ("optimal", "certified"):
            cost = getattr(found, "distance", np.inf)
            quickest = min(took, quickest)
    return cost, quickest


def run(contest: Contest, n_rows: int, seconds: float, seed: int) -> str:
    x, y = workloads.table(np.random.default_rng(seed), 21_000, contest.features)
    x = x.astype(np.float32).astype(np.float64)
    new, training = np.split(x, [1000])
    labels = y[1000:] > np.median(y)
    model = workloads.boost(training, labels, contest.trees, contest.depth, eta=0.1)
    declined = new[model.predict(xgboost.DMatrix(new)) >= CUTOFF][:n_rows]

    ours = treeshap_rs.TreeExplainer(model, new, n_jobs=1)
    frozen = [treecf.Freeze(f"f{at}") for at in range(contest.free, contest.features)]
    peer = treecf.Explainer(model, normalizers=new.std(axis=0), constraints=frozen)
    search = partial(ours.counterfactual, cutoff=CUTOFF, actions=range(contest.free))
    search(declined[:0])

    our_times = []
    their_times = []
    n_proved = [0, 0]
    for row in declined:
        (answer,), took = timed(partial(search, row[None]))
        cost, their_time = their_answer(peer, row, seconds)
        if cost is not None and not np.isclose(answer.cost, cost, rtol=1e-5, atol=1e-5):
            raise SystemExit(f"{contest}: our cost is {answer.cost}, and treecf's is {cost}")
        our_times.append(took)
        their_times.append(their_time)
        n_proved[0] += answer.status != "unproved"
        n_proved[1] += cost is not None
    our_mean, their_mean = 1e3 * np.exp(np.log([our_times, their_times]).mean(axis=1))
    at_least = "" if n_proved[1] == n_rows else "over "
    cells = [
        f"{contest.trees} of depth {contest.depth}",
        f"{contest.free} of {contest.features}",
        f"{our_mean:,.1f} ms",
        f"{1e3 * max(our_times):,.0f} ms",
        f"{at_least}{their_mean:,.0f} ms",
        f"{n_proved[0]}; {n_proved[1]}",
        f"{at_least}{their_mean / our_mean:,.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=3.0, help="treecf's time for each row")
    parser.add_argument("--seed", type=int, default=7, help="of the data")
    options = parser.parse_args()
    warnings.simplefilter("ignore", treecf.TreecfWarning)
    print(
        "| Trees | Free features | Ours | Our slowest | treecf | Proved: ours; theirs | Times faster |"
    )
    print("|---|---|--:|--:|--:|--:|--:|")
    for contest in CONTESTS:
        print(run(contest, options.rows, options.seconds, options.seed), flush=True)


if __name__ == "__main__":
    main()
