"""What the audit methods take and give."""

from __future__ import annotations

import itertools
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._display import MOST_LINES, Lines, Preview, counted, listed, spelt
from ._result import ListResult, NestedResult, Positions, Result, RowResult, columns_of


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


@dataclass(frozen=True, eq=False, repr=False)
class Reasons(RowResult[list[Reason]]):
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
    _gets_reasons: NDArray[np.bool_]
    #: For each row, positions in `names`, and then -1.
    _withheld: NDArray[np.intp]
    _cited: NDArray[np.float64] | None
    _numbers: NDArray[np.float64]
    #: Rows by ranks: positions in `_words`, whose entries are a code, a text and an input's label.
    _worded: NDArray[np.uintp]
    _words: list[tuple[str | None, str | None, str | None]]
    _index: Any

    @cached_property
    def rows(self) -> list[int]:
        """The positions of the rows that get reasons. Under a cutoff, the others have none."""
        rows: list[int] = np.flatnonzero(self._gets_reasons).tolist()
        return rows

    @cached_property
    def withheld(self) -> list[list[str]]:
        """For each row, the names that would be among its reasons if `never` did not bar them."""
        return [[self.names[at] for at in row if at >= 0] for row in self._withheld.tolist()]

    def _item(self, row: int) -> list[Reason]:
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

    def _take(self, rows: Positions) -> Reasons:
        same_order = self.same_order
        return replace(
            self,
            players=self.players[rows],
            values=self.values[rows],
            same_order=None if same_order is None else [same_order[row] for row in rows],
            _gets_reasons=self._gets_reasons[rows],
            _withheld=self._withheld[rows],
            _cited=None if self._cited is None else self._cited[rows],
            _numbers=self._numbers[rows],
            _worded=self._worded[rows],
            _index=self._labels(rows),
        )

    def _has_a_reason(self) -> NDArray[np.bool_]:
        return np.asarray((self.players[:, :1] >= 0).any(axis=1))

    def _summary(self) -> str:
        count = np.count_nonzero(self._has_a_reason())
        rows = counted(len(self), "row")
        return f"Reasons for {self.explained}, in {self.unit}: {count:,} of {rows} with any"

    def _notes(self) -> list[str]:
        is_withheld = self._withheld >= 0
        has_withheld = is_withheld.any(axis=1)
        if not has_withheld.any():
            return []
        counts = np.bincount(self._withheld[is_withheld])
        commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        names = listed([f"{self.names[at]} ({counts[at]:,})" for at in commonest])
        notes = [f"Withheld from {counted(has_withheld.sum(), 'row')}: {names}"]
        if n_unseen := np.count_nonzero(has_withheld & ~self._has_a_reason()):
            notes.append(f"No reason is left for {n_unseen:,} of those rows; see .withheld")
        return notes

    def _preview(self) -> Preview:
        first = self._take(np.flatnonzero(self._has_a_reason())[: MOST_LINES + 1])
        lines = first._lines()
        columns = {
            title: cells
            for title, cells in lines.columns.items()
            if title != "row" and any(map(spelt, cells))
        }
        return Preview(self._summary(), Lines(columns, lines.index), self._notes())

    def to_pandas(self) -> Any:
        """A line for each reason, under its row's index. `row` is a position, and `rank` is from 1.

        A row without reasons has no line, so see `withheld` for those whose only ones were barred.
        """
        return super().to_pandas()

    def _lines(self) -> Lines:
        rows, ranks = np.nonzero(self.players >= 0)
        words = np.array(self._words, object).reshape(-1, 3)[self._worded[rows, ranks]]
        labels = words[:, 2]
        has_label = labels != np.array(None)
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
        return Lines(columns, self._labels(rows))


@dataclass(frozen=True, repr=False)
class Verification(Result):
    """The result of a check against brute force. It is true only if all was checked and agrees."""

    n_rows: int
    largest_difference: float
    #: What differs or could not be checked, each with its row.
    faults: list[str]

    def __bool__(self) -> bool:
        return self.n_rows > 0 and not self.faults

    def _summary(self) -> str:
        rows = counted(self.n_rows, "row")
        verdict = (
            f"Verified {rows}"
            if self
            else f"Not verified: {counted(len(self.faults), 'fault')} in {rows}"
        )
        return f"{verdict}; the largest difference from brute force is {spelt(self.largest_difference)}"

    def _lines(self) -> Lines:
        return Lines({"fault": self.faults})

    def _preview(self) -> Preview:
        # A fault is a sentence, which a cell would cut short.
        faults = self.faults[:MOST_LINES]
        if len(self.faults) > MOST_LINES:
            faults.append(f"... and {len(self.faults) - MOST_LINES:,} more, in .faults")
        return Preview(self._summary(), Lines({}), faults)


class Coalitions(Result, dict[tuple[str, ...], float]):
    """One row's prediction for each subset of known features, by their names in feature order."""

    def _summary(self) -> str:
        return f"The prediction for each of {counted(len(self), 'subset')} of known features"

    def _lines(self) -> Lines:
        return self._lines_of(list(self))

    def _preview(self) -> Preview:
        first = list(itertools.islice(self, MOST_LINES + 1))
        return Preview(self._summary(), self._lines_of(first), [])

    def _lines_of(self, subsets: list[tuple[str, ...]]) -> Lines:
        return Lines({"known": subsets, "value": [self[known] for known in subsets]})


class LeafShare(NamedTuple):
    """How much of a coalition's weight arrives at one leaf, which count from the left."""

    tree: int
    leaf: int
    share: float
    value: float


class LeafShares(ListResult[LeafShare]):
    """The leaves that one row reaches when some of its features are known."""

    def _summary(self) -> str:
        total = sum(leaf.share * leaf.value for leaf in self)
        return f"Leaf shares: {len(self):,}, whose values add {spelt(total)} to the raw output"

    def _lines(self) -> Lines:
        return Lines(columns_of(self, LeafShare._fields), self._index)


class Event(NamedTuple):
    """What one feature does to the prediction at one point of TreeIG's path."""

    #: From 0 at the baseline to 1 at the row; None for a feature that switches.
    time: float | None
    feature: str
    #: The split's test is `value <= threshold`; None for a feature that switches.
    threshold: float | None
    #: The change in the prediction, with one for each output if there are several.
    jump: float | list[float]


class Traces(NestedResult[Event]):
    """For each row, an `Event` for each jump on TreeIG's path."""

    _fields = Event._fields

    def _summary(self) -> str:
        return f"Traces of {counted(len(self), 'row')}: {counted(sum(map(len, self)), 'jump')}"


@dataclass(frozen=True, repr=False)
class Comparison(Result):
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

    def _summary(self) -> str:
        return (
            f"Comparison in {self.unit}: the top features change for {self.share_changed:.1%} of"
            f" the rows, and in more than their order for {self.share_replaced:.1%}"
        )

    def _notes(self) -> list[str]:
        first, other = map(spelt, self.base_values)
        return [f"The mean base value is {first}, and the other's {other}"]

    def _lines(self) -> Lines:
        names = sorted(self.mean_change, key=self.mean_change.__getitem__, reverse=True)
        columns = {
            "mean_value": [self.mean_values[name][0] for name in names],
            "other_mean_value": [self.mean_values[name][1] for name in names],
            "mean_change": [self.mean_change[name] for name in names],
        }
        return Lines(columns, names, "feature")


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


class Recourse(NestedResult[Flip]):
    """For each row, a `Flip` for each feature that has one."""

    #: What to say wherever these are shown.
    caveat = _native.RECOURSE_CAVEAT
    _fields = Flip._fields

    def _summary(self) -> str:
        rows = counted(len(self), "row")
        return f"Recourse: one change flips the decision for {sum(map(bool, self)):,} of {rows}"

    def _notes(self) -> list[str]:
        return [self.caveat]


class Counterfactuals(ListResult[Counterfactual]):
    """A `Counterfactual` for each row. Its table has each row's first plan."""

    #: What to say wherever these are shown.
    caveat = _native.RECOURSE_CAVEAT

    def _summary(self) -> str:
        counts = Counter(plan.status for plan in self)
        statuses = "".join(f", {count:,} {status}" for status, count in counts.most_common())
        return f"Counterfactuals for {counted(len(self), 'row')}{statuses}"

    def _notes(self) -> list[str]:
        return [self.caveat]

    def _lines(self) -> Lines:
        names = ("status", "changes", "cost", "response", "lower_bound")
        return Lines(columns_of(self, names), self._index)
