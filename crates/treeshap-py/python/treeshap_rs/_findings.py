"""What the audit methods take and give."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native


class Reason(NamedTuple):
    """A feature or group that counts against a row."""

    name: str
    value: float
    code: str | None
    text: str | None
    #: After a bootstrap, the share of resamples that cite it.
    cited: float | None


@dataclass(frozen=True, eq=False)
class Reasons:
    """Each row's reasons, the most adverse first. `reasons[row]` is a list of `Reason`."""

    #: Rows by ranks: positions in `names`, and -1 where a row has fewer reasons.
    players: NDArray[np.intp]
    #: Rows by ranks, and NaN where a row has fewer reasons.
    values: NDArray[np.float64]
    names: list[str]
    #: Words for the output or class that they are reasons for.
    explained: str
    unit: str
    fingerprint: str | None
    #: After a bootstrap, each row's share of resamples with the same reasons in the same order.
    same_order: list[float] | None
    _cited: list[list[float]] | None = field(repr=False)
    _codes: list[tuple[str | None, str | None]] = field(repr=False)

    def __len__(self) -> int:
        return len(self.players)

    def __getitem__(self, row: int) -> list[Reason]:
        row = operator.index(row)
        found = zip(self.players[row].tolist(), self.values[row].tolist(), strict=True)
        cited = iter(self._cited[row] if self._cited else ())
        return [
            Reason(
                self.names[player],
                value,
                self._codes[player][0],
                self._codes[player][1],
                next(cited, None),
            )
            for player, value in found
            if player >= 0
        ]

    def __iter__(self) -> Iterator[list[Reason]]:
        return (self[row] for row in range(len(self)))


@dataclass(frozen=True)
class Verification:
    """The result of a check against brute force. It is true only if all was checked and agrees."""

    n_rows: int
    largest_difference: float
    #: What differs or could not be checked, each with its row.
    faults: list[str]

    def __bool__(self) -> bool:
        return self.n_rows > 0 and not self.faults


class LeafShare(NamedTuple):
    """How much of a coalition's weight arrives at one leaf, which count from the left."""

    tree: int
    leaf: int
    share: float
    value: float


@dataclass(frozen=True)
class Comparison:
    """Two explainers on the same rows. Each pair is for the first and then the other."""

    #: The mean base values.
    base_values: tuple[float, float]
    #: Each feature's mean values.
    mean_values: dict[str, tuple[float, float]]
    #: The mean magnitude of the change in each feature's value.
    mean_change: dict[str, float]
    #: The share of rows whose top features, or their order, differ.
    share_changed: float
    #: The share of rows whose top features differ, whatever their order.
    share_replaced: float
    unit: str


class Action(NamedTuple):
    """A feature that can be changed, and how. A category takes none of the limits."""

    feature: str | int
    min: float | None = None
    max: float | None = None
    #: Only multiples of this are allowed; 1 gives whole numbers.
    step: float | None = None
    direction: Literal["either", "up", "down"] = "either"


class Flip(NamedTuple):
    """A change in one feature that flips the decision."""

    feature: str
    #: The row's own value; NaN if it is missing.
    current: float | str
    #: The nearest value that flips it. For a category or a missing value, the mildest that does.
    to: float | str
    #: The model's response with exactly that value.
    response: float
    #: For a number, the allowed values between which the decision stays flipped.
    range: tuple[float, float] | None
    #: For a category, all that flip the decision.
    categories: list[float | str]


class Recourse(list[list[Flip]]):
    """For each row, a `Flip` for each feature that has one."""

    #: What to say wherever these are shown.
    caveat = _native.RECOURSE_CAVEAT

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{self.caveat}"
