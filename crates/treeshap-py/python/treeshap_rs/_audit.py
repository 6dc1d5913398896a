"""The methods that make an explanation defensible. They work alike for every explainer."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import numpy as np

from . import _choices
from ._base import Explainer, Progress, Request
from ._choices import Features
from ._explanation import Output
from ._findings import (
    Action,
    Coalitions,
    Comparison,
    Counterfactual,
    Counterfactuals,
    Flip,
    LeafShare,
    LeafShares,
    Reasons,
    Recourse,
    Verification,
)
from ._notices import warn
from ._overall import Overall
from ._tables import check_order, index_of

Actions = str | Action | Iterable[str | int | Action]
Adverse = Literal["high", "low"]


class Auditable(Overall):
    """In every method `y`, `references` and `offset` are as in `explain`; `output` picks one."""

    def reasons(
        self,
        X: Any,
        y: Any = None,
        *,
        adverse: Adverse | None = None,
        top: int = 4,
        cutoff: float | None = None,
        all_rows: bool = False,
        output: Output = None,
        references: Any = None,
        offset: Any = None,
        bootstrap: int = 0,
        seed: int = 0,
    ) -> Reasons:
        """Each row's `top` adverse features or groups. Ties go in the model's feature order.

        Args:
            adverse: Whether a "high" or a "low" prediction is bad for the row. Only an isolation
                forest has a default, which is the anomalous way.
            cutoff: Only the rows on the adverse side of `response >= cutoff` get reasons. By
                default it is the model's own threshold, if it has one.
            all_rows: Give every row reasons, although the model has a threshold of its own.
            bootstrap: Resample the background this many times, to see how often the reasons stay.
            seed: The seed of those resamples.
        """
        if bootstrap < 0 or seed < 0:
            raise ValueError("bootstrap and seed cannot be negative")
        wanted = {
            "adverse": adverse,
            "top": _top(top),
            "cutoff": cutoff,
            "all_rows": bool(all_rows),
            "resamples": bootstrap,
            "seed": seed,
        }
        request = self._read(X, y, references, offset)
        found = request.ask(output).reasons(wanted)
        return Reasons(unit=self.unit, fingerprint=self.fingerprint, _index=request.labels, **found)

    def verify(
        self,
        X: Any,
        y: Any = None,
        *,
        references: Any = None,
        offset: Any = None,
        predictions: Any = None,
        tolerance: float = 1e-5,
    ) -> Verification:
        """Explains the rows, and checks every one of those values against brute force.

        Args:
            predictions: A production system's own responses, rows by outputs, to check as well.
            tolerance: How far those may be from ours, as a share of their size.
        """
        request = self._read(X, y, references, offset)
        if predictions is not None:
            check_order(
                "predictions", None if request.is_row else index_of(X), index_of(predictions)
            )
            predictions = np.array(predictions, np.float64, ndmin=1)
            if request.is_row or predictions.ndim != 2:
                predictions = predictions.reshape((1, -1) if request.is_row else (-1, 1))
        return Verification(request.cases.n_rows, *request.ask().verify(predictions, tolerance))

    def coalitions(
        self,
        row: Any,
        y: Any = None,
        *,
        references: Any = None,
        offset: Any = None,
        output: Output = None,
    ) -> Coalitions:
        """For one row, the prediction for every subset of known features, of at most 20."""
        names, values = self._one_row(row, y, references, offset).ask(output).coalitions()
        # Bit i of a value's position says whether feature i is known.
        subsets: list[tuple[str, ...]] = [()]
        for name in names:
            subsets += [(*known, name) for known in subsets]
        return Coalitions(zip(subsets, values, strict=True))

    def leaf_shares(
        self,
        row: Any,
        known: Features,
        *,
        references: Any = None,
        offset: Any = None,
        output: Output = None,
    ) -> LeafShares:
        """For one row and subset, the leaves whose values, by their shares, add to the raw output."""
        question = self._one_row(row, None, references, offset).ask(output)
        return LeafShares(LeafShare(*leaf) for leaf in question.leaf_shares(_choices.listed(known)))

    def compare(
        self,
        other: Explainer,
        X: Any,
        y: Any = None,
        *,
        adverse: Adverse | None = None,
        top: int = 4,
        output: Output = None,
        offset: Any = None,
    ) -> Comparison:
        """What shifts when another explainer, with another background or method, explains the rows.

        Without `adverse`, each row's `top` features are its largest of either sign.
        """
        ours, theirs = (it._read(X, y, offset=offset).ask(output) for it in (self, other))
        (first, second), players, changed, replaced = ours.compare(theirs, adverse, _top(top))
        means = {name: (means[0], means[1]) for name, means, _ in players}
        changes = {name: change for name, _, change in players}
        return Comparison((first, second), means, changes, changed, replaced, self.unit)

    def recourse(
        self,
        X: Any,
        cutoff: float | None = None,
        features: Actions | None = None,
        *,
        adverse: Adverse | None = None,
        output: Output = None,
        offset: Any = None,
    ) -> Recourse:
        """The nearest change in each of `features` that flips the decision `response >= cutoff`.

        The cutoff is by default the model's own threshold. With `adverse`, only the rows on that
        side of it get any flips. These are facts about the model, not causes or promises.
        """
        if features is None:
            raise TypeError("recourse needs the features that can be changed")
        request = self._read(X, offset=offset)
        notices, found = request.ask(output).recourse(cutoff, adverse, _actions(features))
        for notice in notices:
            warn(notice)
        rows = range(request.cases.n_rows)
        flips = ([Flip(**fields) for fields in found.get(row, ())] for row in rows)
        return Recourse(flips, request.labels)

    def counterfactual(
        self,
        X: Any,
        cutoff: float | None = None,
        actions: Actions = (),
        *,
        adverse: Adverse | None = None,
        most_changes: int | None = None,
        plans: int = 1,
        seconds: float = 10.0,
        output: Output = None,
        offset: Any = None,
        progress: Progress = False,
    ) -> Counterfactuals:
        """The cheapest change of several features that flips the decision `response >= cutoff`.

        Args:
            cutoff: By default the model's own threshold.
            actions: The features that can be changed, each as a name or an `Action`.
            adverse: The side of the cutoff that is bad. A row on the other side needs no change,
                so its plan is empty and costs nothing. Without it, every row is flipped.
            most_changes: The most features that a plan may change.
            plans: The most plans for a row. Those after the first are its `alternatives`.
            seconds: The time for each row, after which its best plan so far is "unproved".
        """
        wanted = {
            "cutoff": cutoff,
            "adverse": adverse,
            "actions": _actions(actions),
            "most_changes": None if most_changes is None else max(most_changes, 0),
            "plans": max(plans, 0),
            "seconds": float(seconds),
        }
        request = self._read(X, offset=offset)
        notices, responses, answers = request.ask(output, progress).counterfactual(wanted)
        for notice in notices:
            warn(notice)
        cheapest = (
            Counterfactual._of(answers[row])
            if row in answers
            else Counterfactual("optimal", {}, cost=0.0, response=response, lower_bound=0.0)
            for row, response in enumerate(responses)
        )
        return Counterfactuals(cheapest, request.labels)

    def report(
        self,
        X: Any,
        path: str | os.PathLike[str],
        y: Any = None,
        *,
        rows: int | Iterable[int] = (),
        adverse: Adverse | None = None,
        top: int = 4,
        output: Output = None,
        against: Explainer | Iterable[Explainer] = (),
        cutoff: float | None = None,
        features: Actions = (),
        references: Any = None,
        offset: Any = None,
        title: str | None = None,
        date: object = None,
        target: str | None = None,
        before: Any = None,
    ) -> None:
        """Writes one HTML page of plots, reasons and checks, as the command's `report` does.

        Args:
            rows: The positions of the rows to show and verify one by one; by default the first three.
            against: Other explainers of this model, for a section on what shifts with them.
            cutoff: With `adverse`, only the rows on that side of it get reasons and recourse.
            features: As for `counterfactual`. They add each row's cheapest plan and single changes.
            date: Written under the title as `str` gives it.
            target: The name of what the model predicts, for the first page.
            before: An earlier table, for a section on the drift from it to `X`.
        """
        contents = {
            "title": title,
            "date": None if date is None else str(date),
            "target": target,
            "rows": _choices.columns(rows),
            "adverse": adverse,
            "top": _top(top),
            "cutoff": cutoff,
            "actions": _actions(features),
        }
        others = [against] if isinstance(against, Explainer) else against
        question = self._read(X, y, references, offset).ask(output)
        engines = [other._for_form_of(X)._engine for other in others]
        earlier = None if before is None else self._read(before).cases
        if doubt := question.report(path, engines, earlier, contents):
            warn(f"the report's rows are not verified: {doubt}")

    def pin(self, path: str | os.PathLike[str], note: str | None = None) -> str:
        """Writes the model and every choice to one file, and returns its fingerprint.

        The file's path then serves as the model, here and on the command line. A report shows
        `note`, which may say who is in the background.
        """
        return self._for_rows_so_far()._engine.pin(path, note, self._run())

    def _one_row(self, row: Any, y: Any, references: Any, offset: Any) -> Request:
        request = self._read(row, y, references, offset)
        if request.cases.n_rows != 1:
            raise ValueError(f"expected one row, not {request.cases.n_rows}")
        return request


def _top(count: int) -> int:
    if count < 1:
        raise ValueError("top must be at least 1")
    return count


def _actions(features: Actions) -> list[Action]:
    if isinstance(features, Mapping):
        raise TypeError("give a list of names, or of Action(feature, ...) with limits and costs")
    wanted: Iterable[Any] = [features] if isinstance(features, (str, int, Action)) else features
    actions = [it if isinstance(it, Action) else Action(it) for it in wanted]
    return [action._replace(feature=_choices.name(action.feature)) for action in actions]
