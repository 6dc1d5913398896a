"""What the audit methods take and give."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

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
    #: The row's own number or label; NaN if it is missing. For a group, its members' as text.
    input: float | str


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
    #: The positions of the rows that get reasons. Under a cutoff, the others have none.
    rows: list[int]
    unit: str
    fingerprint: str | None
    #: After a bootstrap, each row's share of resamples with the same reasons in the same order.
    same_order: list[float] | None
    #: A row and a position in `names`, in turn.
    _withheld: NDArray[np.uintp] = field(repr=False)
    _cited: NDArray[np.float64] | None = field(repr=False)
    _numbers: NDArray[np.float64] = field(repr=False)
    #: Rows by ranks: positions in `_words`, whose entries are a code, a text and an input's label.
    _worded: NDArray[np.uintp] = field(repr=False)
    _words: list[tuple[str | None, str | None, str | None]] = field(repr=False)
    _index: Any = field(repr=False)

    @cached_property
    def withheld(self) -> list[list[str]]:
        """For each row, the names that would be among its reasons if `never` did not bar them."""
        names: list[list[str]] = [[] for _ in range(len(self))]
        for row, player in self._withheld.reshape(-1, 2).tolist():
            names[row].append(self.names[player])
        return names

    def __len__(self) -> int:
        return len(self.players)

    def __getitem__(self, row: int) -> list[Reason]:
        row = operator.index(row)
        n_reasons = np.count_nonzero(self.players[row] >= 0)
        return [self._reason(row, rank) for rank in range(n_reasons)]

    def _reason(self, row: int, rank: int) -> Reason:
        code, text, label = self._words[self._worded.item(row, rank)]
        return Reason(
            name=self.names[self.players.item(row, rank)],
            value=self.values.item(row, rank),
            code=code,
            text=text,
            cited=None if self._cited is None else self._cited.item(row, rank),
            input=self._numbers.item(row, rank) if label is None else label,
        )

    def __iter__(self) -> Iterator[list[Reason]]:
        return (self[row] for row in range(len(self)))

    def to_pandas(self) -> Any:
        """A line for each reason, under its row's index. `row` is a position, and `rank` is from 1.

        A row without reasons has no line, so see `withheld` for those whose only ones were barred.
        """
        import pandas as pd

        rows, ranks = np.nonzero(self.players >= 0)
        words = np.array(self._words, object).reshape(-1, 3)[self._worded[rows, ranks]]
        labels = words[:, 2]
        has_label = pd.notna(labels)
        numbers = self._numbers[rows, ranks]
        columns = {
            "row": rows,
            "rank": ranks + 1,
            "name": np.array(self.names, object)[self.players[rows, ranks]],
            "value": self.values[rows, ranks],
            "input": np.where(has_label, labels, numbers) if has_label.any() else numbers,
            "code": words[:, 0],
            "text": words[:, 1],
            "withheld": [self.withheld[row] for row in rows.tolist()],
        }
        if self._cited is not None:
            columns["cited"] = self._cited[rows, ranks]
        return pd.DataFrame(columns, index=rows if self._index is None else self._index[rows])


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
    #: For `counterfactual`: the cost of each unit of change, of a change of category, or of filling in
    #: a missing value. By default the last two cost 1, as does a standard deviation of the background.
    cost: float | None = None


class Flip(NamedTuple):
    """A change in one feature that flips the decision, alone or as part of a plan."""

    feature: str
    #: The row's own value; NaN if it is missing.
    current: float | str
    #: In recourse the nearest value that flips it; for a category or a missing value, the mildest.
    to: float | str
    #: The model's response with exactly that value.
    response: float
    #: For a number, the allowed values between which the decision stays flipped.
    range: tuple[float, float] | None
    #: For a category, all that flip the decision.
    categories: list[float | str]


@dataclass(frozen=True)
class Counterfactual:
    """The cheapest change of several features that flips one row's decision."""

    status: Literal["optimal", "infeasible", "unproved"]
    #: The new value of each feature that changes. It is empty if no plan was found.
    changes: dict[str, float | str]
    #: Infinite without a plan.
    cost: float
    #: The model's response with exactly those values; NaN without a plan.
    response: float
    #: No plan costs less than this.
    lower_bound: float
    #: The changes again, each with how far it can go while the others are as given.
    flips: list[Flip] = field(default_factory=list, repr=False)
    #: Further plans, if they were asked for. None changes all the features of an earlier one.
    alternatives: list[Counterfactual] = field(default_factory=list)

    @classmethod
    def _of(cls, answers: list[dict[str, Any]]) -> Counterfactual:
        first, *others = answers
        flips = [Flip(**fields) for fields in first.pop("flips")]
        return cls(
            **first,
            flips=flips,
            changes={flip.feature: flip.to for flip in flips},
            alternatives=[cls._of([other]) for other in others],
        )


class _AboutTheModel:
    #: What to say wherever these are shown.
    caveat = _native.RECOURSE_CAVEAT

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{self.caveat}"


class Recourse(_AboutTheModel, list[list[Flip]]):
    """For each row, a `Flip` for each feature that has one."""


class Counterfactuals(_AboutTheModel, list[Counterfactual]):
    """A `Counterfactual` for each row."""
