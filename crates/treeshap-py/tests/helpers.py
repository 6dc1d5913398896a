"""Seeded data, and Shapley values by enumeration over a library's own predict."""

import itertools
import math
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).resolve().parents[3]
CREDIT = ROOT / "fixtures/credit"

WORKED_EXAMPLE = {
    "trees": [
        {
            "children_left": np.array([1, 3, 5, -1, -1, -1, -1]),
            "children_right": np.array([2, 4, 6, -1, -1, -1, -1]),
            "children_default": np.array([1, 3, 5, -1, -1, -1, -1]),
            "features": np.array([0, 1, 2, -1, -1, -1, -1]),
            "thresholds": np.array([0.5, 0.5, 0.5, 0, 0, 0, 0]),
            "values": np.array([[0.0], [0], [0], [10], [30], [50], [90]]),
            "node_sample_weight": np.array([10.0, 4, 6, 3, 1, 2, 4]),
        }
    ]
}
CUSTOMERS = np.array(
    [list(row) for row in ["000", "000", "001", "011", "100", "110", "101", "101", "111", "111"]],
    float,
)


def table(n=300, missing=False, categories=False, seed=0):
    """Four features in tenths, so that many values sit on split points, and a target."""
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.normal(size=(n, 4)).round(1), columns=list("abcd"))
    y = (100 + x.a + 2 * x.b * (x.c > 0) + rng.normal(scale=0.1, size=n)).to_numpy()
    if missing:
        x.loc[rng.random(n) < 0.2, "b"] = np.nan
    if categories:
        codes = rng.integers(5, size=n)
        x["d"] = pd.Categorical.from_codes(codes, ["NA", "blue", "green", "red", "x y"])
        y = y + 2 * (codes % 2)
    return x, y


def classes(y, count):
    return np.searchsorted(np.quantile(y, np.arange(1, count) / count), y)


def coalition_values(predict, row, background, weights=None, players=None):
    """The mean prediction for each set of known players. `row` is a frame of one row."""
    players = players or [[name] for name in row.columns]
    subsets = list(itertools.product([False, True], repeat=len(players)))
    repeated, frames = row.iloc[[0] * len(background)].reset_index(drop=True), []
    for known in subsets:
        mixed = background.reset_index(drop=True)
        frames.append(
            mixed.assign(
                **{n: repeated[n] for ns in itertools.compress(players, known) for n in ns}
            )
        )
    found = np.asarray(predict(pd.concat(frames, ignore_index=True)), float)
    found = found.reshape(len(subsets), len(background), *found.shape[1:])
    return dict(zip(subsets, np.average(found, axis=1, weights=weights), strict=True))


def shapley(*arguments, **options):
    game = coalition_values(*arguments, **options)
    n = len(next(iter(game)))
    return np.array(
        [
            sum(
                (game[(*known[:j], True, *known[j + 1 :])] - value)
                / (n * math.comb(n - 1, sum(known)))
                for known, value in game.items()
                if not known[j]
            )
            for j in range(n)
        ]
    )
